package oauth

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kontexted/kontexted-mcp/internal/testing/want"
	"github.com/kontexted/kontexted-mcp/profiles"
)

func TestTokenAnswers(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	for body, expected := range map[string]string{
		`{"access_token":"a","token_type":"Bearer","expires_in":60,"refresh_token":"r","scope":"x y"}`: "a r 1m0s [x y]",
		`{"access_token":" a\n","expires_in":"60"}`:                                                    "a old 1m0s [asked]",
		`{"access_token":"a","expires_in":59.5,"refresh_token":null,"scope":null}`:                     "a old 59.5s [asked]",
		`{"access_token":"a","expires_in":"soon","refresh_token":"","error":""}`:                       "a old never [asked]",
		`{"access_token":"a","expires_at":1800000060}`:                                                 "a old 1m0s [asked]",
		`{"access_token":"a","expires_in":0}`:                                                          "a old never [asked]",
		`{"access_token":"a","expires_in":-1}`:                                                         "a old never [asked]",
		`{"access_token":"a","expires_in":1e30}`:                                                       "a old never [asked]",
		`{"access_token":"a","expires_in":"NaN"}`:                                                      "a old never [asked]",
		`{"access_token":"a","scope":["x","y"]}`:                                                       "a old never [x y]",
		`{"ok":true,"authed_user":{"access_token":"a","token_type":"user","scope":"x,y"}}`:             "a old never [x y]",
		"access_token=a&scope=x%2Cy&token_type=bearer&expires_in=60\r\n":                               "a old 1m0s [x y]",

		`{"ok":false,"error":"invalid_code"}`:                   "invalid_code",
		"error=bad_verification_code&error_description=too+old": "bad_verification_code: too old",
		`{"access_token":"a\nX-Other: b"}`:                      "no usable access_token",
		`{"access_token":{"value":"a"}}`:                        "no usable access_token",
		`{"id_token":"a"}`:                                      "no usable access_token",
		`null`:                                                  "no usable access_token",
		`<html>`:                                                "no usable access_token",
	} {
		a, o := readAnswer([]byte(body)), profiles.OAuth{RefreshToken: "old", Scopes: []string{"asked"}}
		err := a.take(&o, now)
		got := fmt.Sprint(o.AccessToken, " ", o.RefreshToken, " ", map[bool]any{true: "never", false: o.Expiry.Sub(now)}[o.Expiry.IsZero()], " ", o.Scopes)
		if refused := a.refusal(nil); refused != nil {
			got = refused.Error()
		} else if err != nil {
			got = strings.TrimPrefix(err.Error(), "the token endpoint's answer holds ")
		}
		want.Equal(t, body, got, expected)
	}
}

// Whatever an issuer answers, a token that is taken can go into a header, and does not start out expired.
func FuzzTokenAnswer(f *testing.F) {
	for _, seed := range []string{`{"access_token":"a","expires_in":1e9,"scope":["a",1]}`, "access_token=a%0Ab&expires_at=5", `{"authed_user":{"access_token":"a"}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var o profiles.OAuth
		now := time.Unix(1_800_000_000, 0)
		if readAnswer(body).take(&o, now) == nil && (o.AccessToken == "" || strings.ContainsAny(o.AccessToken, "\r\n\x00") || !o.Expiry.IsZero() && o.Expiry.Before(now)) {
			t.Errorf("%q gives %+v", body, o)
		}
	})
}

func TestAShortSecretGarblesNoDecisiveCode(t *testing.T) {
	for code, shown := range map[string]string{"authorization_pending": "authorization_pending", "no auth": "no [redacted]"} {
		if got := (answer{"error": code}).refusal([]string{"auth"}).code; got != shown {
			t.Errorf("the code %q became %q, want %q", code, got, shown)
		}
	}
}
