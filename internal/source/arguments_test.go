package source

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

type sample struct {
	Name  string       `json:"name"`
	Note  *string      `json:"note,omitzero"`
	Count int          `json:"count,omitzero" min:"1" max:"20"`
	Ratio *float64     `json:"ratio,omitzero" min:"0" max:"1"`
	Deep  *bool        `json:"deep,omitzero"`
	Way   string       `json:"way,omitzero" enum:"up,down"`
	Tags  []string     `json:"tags,omitzero"`
	Gap   string       `json:"gap,omitzero" text:"exact"`
	Word  string       `json:"word,omitzero" text:"trim"`
	Skip  int          `json:"skip,omitzero" min:"0"`
	Edits []sampleEdit `json:"edits,omitzero"`
}

type sampleEdit struct {
	Old string  `json:"old" text:"exact"`
	New *string `json:"new"`
	All bool    `json:"all,omitzero"`
}

func decodeSample(raw string) (s sample, err error) {
	err = shapeOf(reflect.TypeFor[sample](), false).decodeArguments([]byte(raw), reflect.ValueOf(&s).Elem())
	return s, err
}

func TestArgumentsAsAssistantsSendThem(t *testing.T) {
	for _, tt := range []struct{ name, given, want string }{
		{"unknown arguments are ignored", `"other":{"a":1}`, ``},
		{"another letter case is unknown", `"Count":3,"NAME":"b"`, ``},
		{"null is absent", `"note":null,"count":null,"tags":null,"deep": null `, ``},
		{"blank is absent", `"count":"","way":" ","deep":""`, ``},
		{"a pointer keeps blank text", `"note":""`, `,"note":""`},
		{"numbers as strings", `"count":" 5 ","ratio":"0"`, `,"count":5,"ratio":0`},
		{"a whole number with a fraction", `"count":5.0`, `,"count":5`},
		{"a big number as text", `"note":9007199254740993`, `,"note":"9007199254740993"`},
		{"a boolean as a string", `"deep":"False"`, `,"deep":false`},
		{"a choice in any case", `"way":" UP"`, `,"way":"up"`},
		{"an empty list is kept", `"tags":[]`, `,"tags":[]`},
		{"a list in a string", `"tags":" [\"a\", \"b\"] "`, `,"tags":["a","b"]`},
		{"an empty list in a string", `"tags":"[]"`, `,"tags":[]`},
		{"a blank string is an empty list", `"tags":" "`, `,"tags":[]`},
		{"other text is a list of one", `"tags":"a, b"`, `,"tags":["a, b"]`},
		{"so is text in brackets", `"tags":"[draft]"`, `,"tags":["[draft]"]`},
		{"exact text keeps white space", `"gap":"\n"`, `,"gap":"\n"`},
		{"trimmed text does not", `"word":" a "`, `,"word":"a"`},
		{"a huge count is bounded", `"skip":1e30`, `,"skip":1000000000`},
		{"a list of objects", `"edits":[{"old":" ","new":"","all":"true"}]`, `,"edits":[{"old":" ","new":"","all":true}]`},
		{"a list of objects in a string", `"edits":"[{\"old\":1,\"new\":2}]"`, `,"edits":[{"old":"1","new":"2"}]`},
		{"one object for a list", `"edits":{"old":"a","new":"b"}`, `,"edits":[{"old":"a","new":"b"}]`},
		{"one object in a string", `"edits":"{\"old\":1,\"new\":2}"`, `,"edits":[{"old":"1","new":"2"}]`},
		{"numbers in a list", `"tags":[2026,"a"]`, `,"tags":["2026","a"]`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s, err := decodeSample(`{"name":"a",` + tt.given + `}`)
			got, _ := json.Marshal(s)
			if want := `{"name":"a"` + tt.want + `}`; err != nil || string(got) != want {
				t.Errorf("%s gave %s, %v; want %s", tt.given, got, err, want)
			}
		})
	}
}

func TestArgumentsRefused(t *testing.T) {
	for given, want := range map[string]string{
		``:                                  "name is required",
		`null`:                              "name is required",
		`[]`:                                "the arguments must be a JSON object",
		`{"name":" "}`:                      "name must not be empty",
		`{"name":{}}`:                       "name must be text",
		`{"name":"a","count":21}`:           "count must be a whole number from 1 to 20",
		`{"name":"a","count":1.5}`:          "count must be a whole number from 1 to 20",
		`{"name":"a","ratio":"NaN"}`:        "ratio must be a number from 0 to 1",
		`{"name":"a","deep":"deep"}`:        "deep must be true or false",
		`{"name":"a","tags":[null]}`:        "tags[0] must be text",
		`{"name":"a","tags":{}}`:            "tags[0] must be text",
		`{"name":"a","edits":[null,"b"]}`:   "edits[0] must be an object; edits[1] must be an object",
		`{"name":"a","edits":[{"old":""}]}`: "edits[0].old must not be empty; edits[0].new is required",
		`{"way":"left"}`:                    `name is required; way must be one of ["up","down"]`,
	} {
		if _, err := decodeSample(given); err == nil || err.Error() != want {
			t.Errorf("%s gave %v; want %s", given, err, want)
		}
	}
}

func FuzzListInAString(f *testing.F) {
	for _, seed := range []string{"", "a|b", `["x"]`, `"|\|[`, " ", "é|\u2028"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want := strings.Split(strings.ToValidUTF8(text, ""), "|")
		asList, _ := json.Marshal(want)
		asString, _ := json.Marshal(string(asList))
		for _, tags := range [][]byte{asList, asString} {
			if s, err := decodeSample(`{"name":"a","tags":` + string(tags) + `}`); err != nil || !slices.Equal(s.Tags, want) {
				t.Errorf("%s gave %q, %v; want %q", tags, s.Tags, err, want)
			}
		}
	})
}

func FuzzDecodedArgumentsAreValid(f *testing.F) {
	for _, seed := range []string{`{"name":1,"count":"2e1"}`, `{"name":"a","ratio":"0x1p-2","way":"Down"}`, `{"name":"a","count":"inf"}`, `{"name":"a","edits":"[{\"old\":1,\"new\":2}]"}`} {
		f.Add(seed)
	}
	var declared jsonschema.Schema
	if err := json.Unmarshal(shapeOf(reflect.TypeFor[sample](), false).schema(false), &declared); err != nil {
		f.Fatal(err)
	}
	schema, err := declared.Resolve(nil)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		s, err := decodeSample(raw)
		if err != nil {
			return
		}
		var decoded any
		encoded, _ := json.Marshal(s)
		if err := json.Unmarshal(encoded, &decoded); err != nil {
			t.Fatal(err)
		}
		if err := schema.Validate(decoded); err != nil {
			t.Errorf("%s was accepted as %s: %v", raw, encoded, err)
		}
	})
}
