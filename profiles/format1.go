package profiles

import (
	"encoding/json"
	"slices"
	"strings"
)

// format1Members lists the members of each object of a profile in format 1, by the
// name of the object. It never changes, so whatever is added to [Profile] counts as new.
var format1Members = map[string]string{
	"profile":    "login kind serverUrl workspace write rules interactive auditLog connection signIn oauth settings secrets",
	"rules":      "pins readTools allowTools denyTools",
	"connection": "allowHttp token headers caFile clientCert clientKey httpProxy",
	"signIn":     "grant scopes clientId clientSecret clientIssuer redirectUrl callbackPort clientMetadataUrl privateKeyFile resource noResource",
	"oauth":      "issuer tokenUrl revocationUrl resource scopes clientId clientSecret authMethod accessToken refreshToken issuedAt expiry",
}

// format1Settings does the same for each kind's settings and secrets. A program
// leaves the profiles of a kind that it does not know alone.
var format1Settings = map[string]string{
	"markdown":     "dir repository branch token refresh-interval any-repository github-search github-api-url",
	"context-repo": "api-key url",
	"contextflow":  "token url",
	"chroma": `server-url collection-name tenant database bearer-token token-header config
		embedding-api-url embedding-model embedding-api-key embedding-key-header query-prefix max-distance link-base-url
		rerank-api-url rerank-model rerank-api-key rerank-key-header rerank-candidate-multiplier rerank-max-candidates
		rerank-max-document-bytes rerank-max-request-bytes retry-attempts request-timeout`,
}

// Format returns the version of the format that p is stored in: the oldest one that
// holds all of it. A program that knows only an older one refuses the profile,
// where it would otherwise ignore a setting, and drop it at its next write.
func (p *Profile) Format() int {
	var members map[string]any
	data, _ := json.Marshal(p) // whoever stores p meets the error
	_ = json.Unmarshal(data, &members)
	if !fitsFormat1("profile", members) {
		return 2
	}
	known := strings.Fields(format1Settings[p.Kind])
	for _, values := range []map[string]string{p.Settings, p.Secrets} {
		for name, value := range values {
			// Nothing is lost with a switch that is off.
			if len(known) > 0 && !slices.Contains(known, name) && value != "false" {
				return 2
			}
		}
	}
	return 1
}

func fitsFormat1(object string, members map[string]any) bool {
	known := strings.Fields(format1Members[object])
	for name, value := range members {
		inner, _ := value.(map[string]any)
		if !slices.Contains(known, name) || format1Members[name] != "" && !fitsFormat1(name, inner) {
			return false
		}
	}
	return true
}
