package search

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"github.com/google/go-cmp/cmp"
)

// texts are documents by their paths.
type texts map[string]string

func (m texts) collection() Collection {
	c := Collection{Read: ReadEach(func(doc Document) (string, error) { return m[doc.ID], nil })}
	for _, path := range slices.Sorted(maps.Keys(m)) {
		c.Documents = append(c.Documents, Document{ID: path, Path: path, Version: hashVersion(m[path])[len(hashMark):]})
	}
	return c
}

func ask(t *testing.T, x *Index, c Collection, q Query) *Result {
	t.Helper()
	result, err := x.Search(t.Context(), c, q)
	if err != nil {
		t.Fatal(err)
	}
	for i, hit := range result.Hits {
		if !(hit.Score > 0) || i > 0 && hit.Score > result.Hits[i-1].Score {
			t.Errorf("%q: the scores do not descend: %+v", q.Text, result.Hits)
		}
	}
	return result
}

func (m texts) search(t *testing.T, query string) *Result {
	t.Helper()
	return ask(t, NewIndex(""), m.collection(), Query{Text: query, Limit: 10})
}

func paths(r *Result) string {
	var found []string
	for _, hit := range r.Hits {
		found = append(found, hit.Path)
	}
	return strings.Join(found, " ")
}

func TestWords(t *testing.T) {
	docs := texts{
		"a.md":        "# Notes\nOur backups are mentioned here once.\n",
		"b.md":        "# Backups\nThey run every night at two.\n",
		"c.md":        "---\ntitle: Payroll\ntags: [wages]\n---\n## Dates\nThe last Friday.\n",
		"d.md":        "# Travel\n## Dates\nThe first Monday.\n",
		"e.md":        "# Menu\nCrème brûlée in der Straße, Łódź, ёлка.\n",
		"f.md":        "# 指南\n如何配置数据库连接。猫。\n",
		"g.md":        "# 案内\nデータベースの設定をご覧ください。\n",
		"h.md":        "# 안내\n데이터베이스를 설정합니다.\n",
		"i.md":        "# Deploying\nWe deployed to_staging.\n",
		"j.md":        "# Who\nAsk IT.\n",
		"k.md":        "# कमी\n\n# การตั้งค่าฐานข้อมูล\n",
		"holidays.md": "Twenty days.\n",
	}
	for query, want := range map[string]string{
		"backup":                 "b.md a.md",
		"how do we deploy?":      "i.md",
		"staging":                "i.md",
		"payroll dates":          "c.md d.md",
		"travel dates":           "d.md d.md c.md",
		"wage":                   "c.md",
		"holiday":                "holidays.md",
		"creme BRULEE":           "e.md",
		"cre\u0300me":            "e.md",
		"strasse":                "e.md",
		"lodz":                   "e.md",
		"ЕЛКА":                   "e.md",
		"数据库":                    "f.md",
		"猫在哪里":                   "f.md",
		"データベース":                 "g.md",
		"ﾃﾞｰﾀ":                   "g.md",
		"데이터베이스":                 "h.md",
		"ฐานข้อมูล":              "k.md",
		"कमी":                    "k.md",
		"कम":                     "",
		"who":                    "j.md",
		"where is the IT office": "j.md",
		"what is the unknown":    "",
		"?!":                     "",
	} {
		if result := docs.search(t, query); paths(result) != want || result.Total != len(result.Hits) {
			t.Errorf("%q finds %q of %d, want %q", query, paths(result), result.Total, want)
		}
	}
}

func TestEachSpellingOfAnIdentifierFindsTheOthers(t *testing.T) {
	for _, spellings := range [][]string{
		{"refreshToken", "refresh token", "refresh_token", "REFRESH-TOKEN", "RefreshToken", "refreshtoken"},
		{"rotateSigningKey", "rotate signing key", "rotate_signing_key", "rotate signingKey", "rotatesigningkey"},
		{"getById", "get by id", "get_by_id", "GetByID"},
		{"apiKey", "API key", "APIKey", "api_key", "apikey"},
	} {
		all := texts{"other.md": "Nothing of the kind."}
		for i, written := range spellings {
			all[fmt.Sprint(i, ".md")] = "Call " + written + " first."
			for _, query := range spellings {
				docs := texts{"a.md": "Call " + written + " first.", "b.md": "Nothing of the kind."}
				if result := docs.search(t, query); paths(result) != "a.md" || len(result.Unknown) > 0 {
					t.Errorf("%q finds %q for %q. %s", query, paths(result), written, result.Note())
				}
			}
		}
		for _, query := range spellings {
			if result := all.search(t, query); result.Total != len(spellings) {
				t.Errorf("with every spelling present, %q finds only %q", query, paths(result))
			}
		}
	}
}

func TestQueries(t *testing.T) {
	rates := texts{"heart.md": "Limit the heart rate. Limit it well.", "api.md": "The rate limit is ten, for each of all the many callers."}
	versions := texts{"v1/a.md": "# Keys\nRotate one.", "v2/a.md": "# Keys\nRotate two.", "v10/a.md": "# Keys\nRotate ten.", "z.md": "Some other words, and rotate."}
	for _, tt := range []struct {
		name              string
		docs              texts
		query, want, note string
	}{
		{"an identifier before one of its words", texts{"a.md": "A token.", "b.md": "Refresh it.", "c.md": "Call refreshToken first."}, "refresh token", "c.md a.md b.md", ""},
		{"a wrong first letter", texts{"a.md": "A backup."}, "vackup", "a.md", `Searched for "backup" in place of "vackup".`},
		{"a missing letter", texts{"a.md": "Authorization is needed."}, "autorization", "a.md", `Searched for "authorization" in place of "autorization".`},
		{"swapped letters", texts{"a.md": "A backup."}, "Bakcup", "a.md", `Searched for "backup" in place of "Bakcup".`},
		{"the commoner word", texts{"a.md": "cable", "b.md": "cable tie", "c.md": "cabre"}, "cabke", "a.md b.md", `Searched for "cable" in place of "cabke".`},
		{"a number is not mended", texts{"a.md": "E12345"}, "E12346", "", `Nothing contains the word "E12346".`},
		{"unknown words", texts{"a.md": "A backup."}, "backup zebra yak zebra", "a.md", `Nothing contains the word "zebra" or "yak".`},
		{"a German ending", texts{"a.md": "Notizen"}, "Notiz", "a.md", ""},
		{"a Russian ending", texts{"a.md": "договоров"}, "договор", "a.md", ""},
		{"a phrase", rates, `"rate limit"`, "api.md", ""},
		{"a phrase in curly quotes", rates, `“Rate-Limits” heart`, "api.md", ""},
		{"a phrase of stop words", texts{"a.md": "to be or not", "b.md": "not to or be"}, `"to be"`, "a.md", ""},
		{"such a phrase beside a word", texts{"a.md": "to be or not", "b.md": "a question"}, `"to be" question`, "a.md", ""},
		{"an identifier has no prefix", texts{"a.md": "setState", "b.md": "setStyle"}, "setState", "a.md", ""},
		{"a Chinese phrase", texts{"a.md": "配置数据库连接", "b.md": "数据，据库"}, `"数据库"`, "a.md", ""},
		{"a phrase that is nowhere", rates, `"limit rate"`, "heart.md api.md", `No section has the phrase "limit rate", so its words were sought separately.`},
		{"a lone quote", rates, `heart"`, "heart.md", ""},
		{"a literal", texts{"a.md": "# Tools call\nTools call tools.", "b.md": "Send `tools/call` to run one of the things on offer."}, "tools/call", "b.md a.md", ""},
		{"a folder", texts{"billing/README.md": "How we charge.", "a.md": "# On billing\nBilling, billing."}, "billing", "billing/README.md a.md", ""},
		{"a file in a folder", texts{"billing/tax.md": "How we charge.", "a.md": "Other."}, "billing", "billing/tax.md", ""},
		{"an alias", texts{"n.md": "---\naliases: [k8s]\n---\nPods.", "a.md": "# On k8s\nk8s, k8s."}, "k8s", "n.md a.md", ""},
		{"a list of tags", texts{"n.md": "---\ntags:\n- ops\n- on call\n---\nPods.", "a.md": "# A call\nCall, call me."}, "on-call", "n.md a.md", ""},
		{"an empty file", texts{"Empty idea.md": "", "a.md": "# An empty idea\nAn empty idea."}, "empty idea", "Empty idea.md a.md", ""},
		{"C#", texts{"a.md": "C++ is C, more C.", "b.md": "We write some C# at work."}, "C#", "b.md a.md", ""},
		{"C++", texts{"a.md": "C# is C, more C.", "b.md": "We write some C++ at work."}, "c++", "b.md a.md", ""},
		{"a third version", versions, "rotate keys", "v10/a.md v2/a.md z.md v1/a.md", ""},
	} {
		if result := tt.docs.search(t, tt.query); paths(result) != tt.want || result.Note() != tt.note {
			t.Errorf("%s: %q finds %q with the note %q, want %q with %q", tt.name, tt.query, paths(result), result.Note(), tt.want, tt.note)
		}
	}
}

func TestCopiesAreFolded(t *testing.T) {
	const same = "## Keys\nRotate them\nweekly.\n"
	docs := texts{"v1/a.md": same + "## Old\nRotate nothing.", "v2/a.md": strings.ReplaceAll(same, "\n", "\r\n"), "v10/a.md": "intro\n" + same}
	for query, want := range map[string]string{"weekly": "v10/a.md v2/a.md v1/a.md", "weekly v1": "v1/a.md v10/a.md v2/a.md"} {
		hit := docs.search(t, query).Hits[0]
		got := []string{hit.Path}
		for _, doc := range hit.AlsoIn {
			got = append(got, doc.Path)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q finds %q, want %q", query, got, want)
		}
	}
	if total := docs.search(t, "weekly").Total; total != 1 {
		t.Errorf("the copies count as %d", total)
	}
	if got := paths(texts{"a.md": same + same}.search(t, "weekly")); got != "a.md a.md" {
		t.Errorf("a section that repeats in one file gives %q", got)
	}
}

func TestAHitSaysWhereItIs(t *testing.T) {
	docs := []Document{{ID: "1", Path: "specs/api", Title: "The gateway"}, {ID: "2", Path: "specs/api"}}
	c := Collection{Documents: docs, Read: ReadEach(func(doc Document) (string, error) {
		return map[string]string{"1": "# *API*\n## Other\n## Errors\n#### Retries\n\nWait a while.\n\n", "2": "Wait."}[doc.ID], nil
	})}
	hit := ask(t, NewIndex(""), c, Query{Text: "gateway wait", Limit: 1}).Hits[0]
	if got := fmt.Sprintln(hit.ID, hit.Headings, hit.StartLine, hit.EndLine, hit.Excerpt); got != "1 [API Errors Retries] 4 6 Wait a while.\n" {
		t.Errorf("got %q", got)
	}
	only := ask(t, NewIndex(""), c, Query{Text: "wait", Limit: 5, Filter: func(doc Document) bool { return doc.ID == "2" }})
	if only.Total != 1 || only.Hits[0].ID != "2" {
		t.Errorf("with a filter: %+v", only)
	}
}

func TestPagesFollowEachOther(t *testing.T) {
	docs, x := texts{}, NewIndex("")
	for i := range 130 {
		docs[fmt.Sprintf("v%d/%d.md", i, i%30)] = "red " + strings.Repeat("fox ", i%7) + strings.Repeat("and red ", i%11)
	}
	all := ask(t, x, docs.collection(), Query{Text: "red fox", Limit: 1000})
	var paged []Hit
	for offset := 0; offset < 200; offset += 9 {
		paged = append(paged, ask(t, x, docs.collection(), Query{Text: "red fox", Offset: offset, Limit: 9}).Hits...)
	}
	if diff := cmp.Diff(all.Hits, paged); diff != "" || len(paged) != all.Total {
		t.Errorf("%d hits of %d (-at once +in pages):\n%s", len(paged), all.Total, diff)
	}
}

func TestExcerptShowsWhereTheWordsMeet(t *testing.T) {
	for _, filler := range []string{"lorem ipsum ", "文字"} {
		gap := strings.Repeat(filler, 300)
		docs := texts{"a.md": "# A\nkeys " + gap + " rotate the keys " + gap + " rotate" + gap + " keys/rotate " + gap}
		for query, want := range map[string]string{"rotating a key": "rotate the keys", `"keys rotate"`: "keys/rotate", "keys/rotate": "keys/rotate"} {
			if got := docs.search(t, query).Hits[0].Excerpt; !strings.Contains(got, want) || len(got) > defaultExcerpt+6 || !utf8.ValidString(got) {
				t.Errorf("%q: the excerpt is %q", query, got)
			}
		}
	}
}

func FuzzAnyTextAndQuery(f *testing.F) {
	f.Add("---\na: b\n---\n# A\nb\n===\n> c\n#\n", `"a b" c++`)
	f.Add("\ta\r\n-\n #\t\xff #\n<a\n", "a\u0301猫\xff")
	f.Add(strings.Repeat("1. > ", 40)+"# a\n"+strings.Repeat("é", 400)+" x", "x aB/c")
	f.Fuzz(func(t *testing.T, text, query string) {
		last := 0
		for s := range parts(text, readFrontMatter(text)) {
			if s.StartLine <= last || s.EndLine < s.StartLine || s.EndLine > strings.Count(text, "\n")+1 || s.Start > s.Body || s.Body > s.End {
				t.Fatalf("%+v follows line %d", s, last)
			}
			last = s.EndLine
		}
		if s, err := FindSection(text, query); err == nil && s.End > len(text) {
			t.Errorf("%+v is outside the text", s)
		}
		for _, hit := range ask(t, NewIndex(""), texts{"a.md": text}.collection(), Query{Text: query, Limit: 3, ExcerptSize: 40}).Hits {
			if utf8.ValidString(text) && !utf8.ValidString(hit.Excerpt) {
				t.Errorf("bad hit %+v", hit)
			}
		}
	})
}

func TestAFileIsFoundByItsNameWithItsExtension(t *testing.T) {
	docs := texts{"docs/setup.md": "# First steps\nInstall it.\n", "index.md": "# Setup\nSee [setup](docs/setup.md), or setup.md.\n"}
	for _, query := range []string{"setup.md", "SETUP.MD", "docs/setup.md"} {
		if got := paths(docs.search(t, query)); got != "docs/setup.md index.md" {
			t.Errorf("%q found %s", query, got)
		}
	}
	if note := (texts{"setup.md": "Install it."}).search(t, "setup.md").Note(); note != "" {
		t.Errorf("got the note %q", note)
	}
}

func TestOnlyWordsThatKeepTheirEndingSkipTheStemmer(t *testing.T) {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	for _, root := range []string{"", "rel", "generat"} {
		for n := range 26 * 26 * 26 {
			word := root + string([]byte{letters[n%26], letters[n/26%26], letters[n/26/26]})
			env := snowballstem.NewEnv(word)
			if english.Stem(env); stemTerm(word) != stemKind+env.Current() {
				t.Fatalf("the stem of %q is %q, not %q", word, env.Current(), stemTerm(word)[1:])
			}
		}
	}
}
