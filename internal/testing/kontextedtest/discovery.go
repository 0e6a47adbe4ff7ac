package kontextedtest

import (
	"fmt"
	"net/http"
	"strings"
)

const (
	resourceDocument = "/.well-known/oauth-protected-resource"
	issuerDocument   = "/.well-known/oauth-authorization-server"
	openIDDocument   = "/.well-known/openid-configuration"
	authPath         = "/api/auth"
	offlineAccess    = "offline_access"
)

var (
	requiredScopes = []string{"openid", "profile", "email"}
	allScopes      = []string{"openid", "profile", "email", offlineAccess}
)

// Issuer returns the identifier of the authorization server.
func (s *Server) Issuer() string {
	if s.options.Legacy {
		return s.Origin
	}
	return s.Origin + authPath
}

func (s *Server) endpointPath() string {
	if s.options.Legacy {
		return "/api/mcp"
	}
	return "/mcp"
}

func (s *Server) oauthPath(name string) string {
	if s.options.Legacy {
		return authPath + "/mcp/" + name
	}
	return authPath + "/oauth2/" + name
}

func (s *Server) newRoutes() *http.ServeMux {
	routes := http.NewServeMux()
	routes.HandleFunc("/", webApp)
	routes.HandleFunc("POST "+s.oauthPath("register"), s.register)
	routes.HandleFunc("GET "+s.oauthPath("authorize"), s.authorize)
	routes.HandleFunc("POST "+s.oauthPath("token"), s.token)
	routes.HandleFunc("GET "+authPath+"/error", func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.URL.Query().Get("error"), http.StatusBadRequest)
	})
	if s.options.Legacy {
		for _, prefix := range []string{"", authPath} {
			routes.HandleFunc("GET "+prefix+resourceDocument, s.legacyResourceMetadata)
			routes.HandleFunc("GET "+prefix+issuerDocument, s.issuerMetadata)
		}
		return routes
	}
	routes.HandleFunc("POST "+s.oauthPath("revoke"), s.revoke)
	routes.HandleFunc("GET "+resourceDocument, s.resourceMetadata)
	routes.HandleFunc("GET "+resourceDocument+"/", s.resourceMetadata)
	for _, suffix := range []string{"", authPath} {
		routes.HandleFunc("GET "+issuerDocument+suffix, s.issuerMetadata)
		routes.HandleFunc("GET "+openIDDocument+suffix, s.issuerMetadata)
	}
	return routes
}

// webApp answers most unknown paths with a page, so a 200 proves nothing.
func webApp(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet || strings.HasPrefix(r.URL.Path, "/api/") || strings.HasPrefix(r.URL.Path, "/.well-known/") {
		http.Error(w, "404 Not Found", http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	fmt.Fprint(w, "<!doctype html><title>Kontexted</title><p>A sample server. It has no web app.</p>")
}

// resourceMetadata echoes any suffix, and leaves out offline_access although no
// refresh token is issued without it.
func (s *Server) resourceMetadata(w http.ResponseWriter, r *http.Request) {
	writeJSON(w, http.StatusOK, object{
		"resource":                 s.advertised + strings.TrimPrefix(r.URL.Path, resourceDocument),
		"authorization_servers":    []string{s.advertised + authPath},
		"scopes_supported":         requiredScopes,
		"bearer_methods_supported": []string{"header"},
	})
}

func (s *Server) legacyResourceMetadata(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, object{
		"resource":                 s.Origin,
		"authorization_servers":    []string{s.Origin},
		"scopes_supported":         allScopes,
		"bearer_methods_supported": []string{"header"},
	})
}

func (s *Server) issuerMetadata(w http.ResponseWriter, _ *http.Request) {
	document := object{
		"issuer":                                s.Issuer(),
		"authorization_endpoint":                s.Origin + s.oauthPath("authorize"),
		"token_endpoint":                        s.Origin + s.oauthPath("token"),
		"registration_endpoint":                 s.Origin + s.oauthPath("register"),
		"scopes_supported":                      allScopes,
		"response_types_supported":              []string{"code"},
		"grant_types_supported":                 []string{"authorization_code", "refresh_token"},
		"code_challenge_methods_supported":      []string{"S256"},
		"token_endpoint_auth_methods_supported": []string{"none", "client_secret_basic", "client_secret_post"},
	}
	if !s.options.Legacy {
		document["revocation_endpoint"] = s.Origin + s.oauthPath("revoke")
		// It takes a public client's request all the same.
		document["revocation_endpoint_auth_methods_supported"] = []string{"client_secret_basic", "client_secret_post"}
	}
	writeJSON(w, http.StatusOK, document)
}

// challenge answers 401. Of the current server's three challenges, only the last
// names metadata whose resource is the endpoint.
func (s *Server) challenge(w http.ResponseWriter, reason string) {
	bearer := func(path string) string { return fmt.Sprintf("Bearer resource_metadata=%q", s.Origin+path) }
	if s.options.Legacy {
		w.Header().Set("WWW-Authenticate", bearer(authPath+resourceDocument))
		refuseMCP(w, http.StatusUnauthorized, "Unauthorized: Authentication required")
		return
	}
	w.Header().Set("WWW-Authenticate", strings.Join([]string{
		bearer(resourceDocument), bearer(resourceDocument), bearer(resourceDocument + "/mcp"),
	}, ", "))
	http.Error(w, reason, http.StatusUnauthorized)
}
