package settings

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/profiles"
)

// A field that Of forgot would change unseen in 'set' and 'login --from'.
func TestEveryFieldIsShownAndNoSecret(t *testing.T) {
	notSettings := []string{"Alias", "Store", "Login", "Kind", "OAuth", "ClientIssuer"}
	secrets := []string{"Token", "Headers", "ClientSecret", "Secrets"}
	var p profiles.Profile
	var visit func(reflect.Value)
	visit = func(object reflect.Value) {
		for field, value := range object.Fields() {
			if slices.Contains(notSettings, field.Name) {
				continue
			}
			if value.Kind() == reflect.Struct {
				visit(value)
				continue
			}
			for _, sample := range []any{"hunter22", true, 5000, new(0), []string{"hunter22"}, map[string]string{"name": "hunter22"}} {
				if reflect.TypeOf(sample) == field.Type {
					value.Set(reflect.ValueOf(sample))
				}
			}
			changes := Diff(&profiles.Profile{}, &p)
			if len(changes) != 1 || slices.Contains(secrets, field.Name) && strings.Contains(changes[0].String(), "hunter22") {
				t.Errorf("setting %s is shown as %v", field.Name, changes)
			}
			value.SetZero()
		}
	}
	visit(reflect.ValueOf(&p).Elem())
}

func TestAnAddressIsShownWithoutItsSecrets(t *testing.T) {
	before := &profiles.Profile{ServerURL: "https://a.example/mcp?key=1", Connection: profiles.Connection{HTTPProxy: "http://me:1@p.example"}}
	after := &profiles.Profile{ServerURL: "https://a.example/mcp?key=1", Connection: profiles.Connection{HTTPProxy: "http://me:2@p.example"}}
	const want = "[url: https://a.example/mcp?[redacted] http-proxy: http://p.example] [http-proxy: http://p.example (with a new secret)]"
	if got := fmt.Sprint(Of(after), Diff(before, after)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
