package oauth

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/kontexted/kontexted-mcp/internal/sanitize"
	"github.com/kontexted/kontexted-mcp/profiles"
)

// An answer holds the members of an issuer's reply. Issuers differ in how they
// spell one, so each member is read in any form that has only one meaning.
type answer map[string]any

// readAnswer reads JSON or, as GitHub sends by default, a form, whatever the Content-Type says.
func readAnswer(body []byte) answer {
	body = bytes.TrimSpace(body)
	var a answer
	if json.Unmarshal(body, &a) == nil {
		return a
	}
	a = answer{}
	if form, err := url.ParseQuery(string(body)); err == nil {
		for name := range form {
			a[name] = form.Get(name)
		}
	}
	return a
}

// text returns a member that is a string, a number, or a list of strings.
func (a answer) text(name string) string {
	switch value := a[name].(type) {
	case string:
		return strings.TrimSpace(value)
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case []any:
		var words []string
		for _, item := range value {
			if word, ok := item.(string); ok {
				words = append(words, word)
			}
		}
		return strings.Join(words, " ")
	}
	return ""
}

// decisiveCodes say whether to ask again. They stay whole even if a secret, such as the value
// of a header "X-Mode: auth", is a part of one.
var decisiveCodes = []string{"authorization_pending", "slow_down", "invalid_grant"}

// refusal returns the issuer's own refusal (RFC 6749 section 5.2), if a is one and not an outage.
func (a answer) refusal(secrets []string) *grantError {
	code, _ := a["error"].(string)
	if code == "" || code == "temporarily_unavailable" || code == "server_error" || a.text("access_token") != "" {
		return nil
	}
	if !slices.Contains(decisiveCodes, code) {
		code = sanitize.OneLine(sanitize.Redact(code, secrets...), 60)
	}
	return &grantError{code: code, description: sanitize.OneLine(sanitize.Redact(a.text("error_description"), secrets...), 300)}
}

// expiry returns when the access token expires, or the zero time if a does not say.
func (a answer) expiry(now time.Time) time.Time {
	const century = 100 * 365 * 24 * 3600 // as good as never, and short of an overflow
	seconds, err := strconv.ParseFloat(a.text("expires_in"), 64)
	if err != nil {
		at, _ := strconv.ParseFloat(a.text("expires_at"), 64)
		seconds = at - float64(now.Unix())
	}
	if seconds > 0 && seconds < century {
		return now.Add(time.Duration(seconds * float64(time.Second)))
	}
	return time.Time{}
}

// take keeps the tokens of a successful answer in o. Its errors quote nothing of the answer.
func (a answer) take(o *profiles.OAuth, now time.Time) error {
	if user, ok := a["authed_user"].(map[string]any); ok && a.text("access_token") == "" {
		a = user // where Slack puts a user's tokens
	}
	token, _ := a["access_token"].(string)
	switch token = strings.TrimSpace(token); {
	case token == "" || strings.ContainsFunc(token, unicode.IsControl):
		return errors.New("the token endpoint's answer holds no usable access_token")
	case strings.EqualFold(a.text("token_type"), "DPoP"): // any other is sent as Bearer: Slack says "user"
		return errDPoP
	}
	o.AccessToken, o.IssuedAt, o.Expiry = token, now, a.expiry(now)
	o.RefreshToken = cmp.Or(a.text("refresh_token"), o.RefreshToken)

	granted := a.text("scope")
	if !strings.Contains(strings.Join(o.Scopes, " "), ",") {
		granted = strings.ReplaceAll(granted, ",", " ") // as GitHub and Slack separate them
	}
	if granted != "" {
		// Some issuers honour offline_access without listing it, and the next sign-in must ask again.
		if o.RefreshToken != "" && slices.Contains(o.Scopes, offlineAccess) {
			granted += " " + offlineAccess
		}
		o.Scopes = scopeUnion([]string{granted})
	}
	return nil
}
