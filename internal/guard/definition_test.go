package guard

import (
	"encoding/json"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
	"github.com/kontexted/kontexted-mcp/internal/testing/want"
)

const anyObject = `"inputSchema":{"type":"object"}`

// By the members after its name, what an assistant is shown of a tool; "" if nothing.
var definitions = map[string]string{
	``:                               anyObject,
	`"inputSchema":null`:             anyObject,
	`"inputSchema":true`:             anyObject,
	`"inputSchema":{}`:               anyObject,
	`"inputSchema":{"type":null}`:    anyObject,
	`"inputSchema":{"type":"array"}`: "",
	`"inputSchema":{"type":["object","null"]}`:                                                          anyObject,
	`"inputSchema":{"type":"object","required":null,"properties":null}`:                                 anyObject,
	`"inputSchema":{"properties":{"a":true,"b":false,"c":null},"required":["a",1]}`:                     `"inputSchema":{"properties":{"a":{},"b":{"not":{}},"c":{}},"required":["a"],"type":"object"}`,
	`"description":null,"title":1,"outputSchema":null,"annotations":null,"_meta":[]`:                    anyObject,
	`"outputSchema":{"type":"object","required":null}`:                                                  `"outputSchema":{"type":"object"},` + anyObject,
	`"annotations":{"title":null,"readOnlyHint":"true","own":1}`:                                        `"annotations":{"own":1},` + anyObject,
	`"execution":{"taskSupport":null},"icons":[{"src":"a","sizes":"any"},{}]`:                           `"execution":{},"icons":[{"src":"a"}],` + anyObject,
	`"icons":[{"src":"a","sizes":[48],"theme":"blue"},{"src":"b","theme":"dark"}]`:                      `"icons":[{"src":"a"},{"src":"b","theme":"dark"}],` + anyObject,
	`"own":9007199254740993,"inputSchema":{"properties":{"b":{},"a":{}},"type":"object","required":[]}`: `"own":9007199254740993,"inputSchema":{"properties":{"b":{},"a":{}},"type":"object","required":[]}`,
}

func named(members string) string {
	if members == "" {
		return `{"name":"t"}`
	}
	return `{"name":"t",` + members + `}`
}

func TestADefinitionIsMendedOrWithheld(t *testing.T) {
	for given, shown := range definitions {
		v := (&Rules{Write: true}).Judge(newTool([]byte(named(given))))
		if want.Equal(t, given+" is withheld", v.Withheld != "", shown == ""); shown != "" {
			want.Equal(t, given, string(v.Definition()), named(shown))
		}
	}
}

// The verdicts are those of the TypeScript SDK 1.32.
func TestAnOutputSchemaThatDoesNotCompileIsLeftOut(t *testing.T) {
	for property, kept := range map[string]bool{
		`{"type":["string","null"],"description":null,"default":null,"minLength":1}`:   true,
		`{"anyOf":[true,{"$ref":"#"},{"$ref":"#/$defs/b"}]}`:                           true,
		`{"properties":{"id":{},"enum":{},"type":{}},"const":{"required":null}}`:       true,
		`{"$ref":"#/properties/a/$defs/alias","$defs":{"alias":{"$ref":"#/$defs/b"}}}`: true,

		`{"required":null}`: false, `{"properties":null}`: false, `{"properties":{"b":null}}`: false, `{"items":null}`: false,
		`{"enum":[]}`: false, `{"type":"int"}`: false, `{"type":null}`: false, `{"anyOf":[{"format":null}]}`: false,
		`{"$ref":"#/$defs/gone"}`: false, `{"$ref":"other.json"}`: false,
		`{"exclusiveMinimum":true}`: false, `{"nullable":true}`: false, `{"id":"x"}`: false,
		`{"$id":"a","items":{"$ref":"gone"}}`: false, `{"anyOf":[{"$id":"twin"},{"$id":"twin"}]}`: false, `{"$ref":"#/properties/a"}`: false, `{"$anchor":"a b"}`: false,
		`{"$id":"a","$ref":"a"}`: false, `{"$id":"a","$ref":"#"}`: false, `{"$ref":"#/properties/a/not","not":{"$ref":"#/properties/a"}}`: false,
		`{"formatMinimum":"1"}`: false, `{"dependencies":null}`: false, `{"type":"null","nullable":false}`: false, `{"type":[],"nullable":true}`: false,

		`{"pattern":"^a$","patternProperties":{"^b":{}},"dependencies":{"b":["c"]},"default":{"pattern":"*"}}`: true,

		`{"pattern":"(?i)a"}`: false, `{"patternProperties":{"(?i)a":{"type":"string"}}}`: false, `{"dependencies":{"b":{"pattern":"(?i)a"}}}`: false,
		`{"items":[{}],"additionalItems":{"pattern":"(?i)a"}}`: false, `{"$ref":"#/properties/a/own","own":{"pattern":"(?i)a"}}`: false,
	} {
		v := (&Rules{Write: true}).Judge(newTool([]byte(named(`"outputSchema":{"$id":"https://example.com/out#","type":"object","$defs":{"b":{}},"properties":{"a":` + property + `}}`))))
		want.Equal(t, property+" is kept", rpc.AsObject(v.Definition()).Has("outputSchema"), kept)
	}
}

// The verdicts are those of Node.js 20, with the u flag.
func TestWhichPatternsJavaScriptAccepts(t *testing.T) {
	for _, pattern := range []string{
		``, `^[a-zA-Z0-9-_]{1,2048}$`, `^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)@(?:[a-z]+\.)+?\w{2,}$`, `^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$`,
		`(?<year>\d{4})(?<!0)\b|\/`, `[^\x00-\x1f\u00e0-ü\]\w-]\p{L}`, `[+-\.][][^]`, `^(\p{Extended_Pictographic}|\p{Emoji_Component})+$`,
	} {
		want.Equal(t, pattern, isJavaScriptPattern(pattern), true)
	}
	for _, pattern := range []string{
		`(?P<n>a)`, `(?i)a`, `(?#note)`, `(?>a)`, `\Aa\Z`, `a\-b`, `\_`, `\pL`, `\p{Greek}`, `[[:alpha:]]`, `\1`, `a\`, `(?<n>a)(?<n>b)`,
		`(a`, `a)`, `[a`, `a]`, `{id}`, `a{,2}`, `a{3,1}`, `a++`, `*a`, `^*`, `a|?`, `\b+`, `(?=a)*`, `[z-a]`, `[\w-.]`, `[a-\d]`, `[\ue000-\ud800]`,
	} {
		want.Equal(t, pattern, isJavaScriptPattern(pattern), false)
	}
}

func TestAListsOwnMetaIsMended(t *testing.T) {
	want.Equal(t, "the list", string(newToolList([]byte(`{"_meta":null,"tools":null}`), &Rules{}).result(false)), `{"tools":[]}`)
}

func TestEveryReadSaysSo(t *testing.T) {
	rules := &Rules{Write: true, Read: []string{"list*"}, NeverRead: []string{"listAndPurge"}}
	for definition, hint := range map[string]string{
		`{"name":"getNoteById"}`:                                     "true",
		`{"name":"listThings","annotations":{"title":"Things"}}`:     "true",
		`{"name":"listAndPurge"}`:                                    "",
		`{"name":"createNote"}`:                                      "",
		`{"name":"listAll","annotations":{"readOnlyHint":false}}`:    "false",
		`{"name":"listWipe","annotations":{"destructiveHint":true}}`: "",
	} {
		shown := rpc.AsObject(rules.Judge(newTool([]byte(definition))).Definition())
		want.Equal(t, definition, string(shown.Object("annotations").Get("readOnlyHint")), hint)
	}
}

// Whatever a server lists, what is shown has the form that the TypeScript SDK demands.
func FuzzAShownDefinitionIsWellFormed(f *testing.F) {
	for given := range definitions {
		f.Add(named(given))
	}
	f.Fuzz(func(t *testing.T, definition string) {
		v := (&Rules{Write: true, Pins: map[string]string{"a": "1"}}).Judge(newTool([]byte(definition)))
		if v.Tool.Fault != nil {
			want.Lacks(t, v.Tool.Fault.Error(), "internal error")
		}
		if v.Withheld != "" {
			return
		}
		schema := rpc.AsObject(v.Definition()).Object("inputSchema")
		var required []string
		wellFormed := schema.Text("type") == "object" && (schema.Get("required") == nil || json.Unmarshal(schema.Get("required"), &required) == nil && required != nil) &&
			(schema.Get("properties") == nil || schema.Object("properties") != nil)
		for _, property := range schema.Object("properties") {
			wellFormed = wellFormed && property.Value[0] == '{' && property.Key != "a"
		}
		if !wellFormed {
			t.Errorf("%s is shown as %s", definition, v.Definition())
		}
	})
}
