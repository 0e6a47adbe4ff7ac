package remote

import (
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kontexted/kontexted-mcp/internal/rpc"
)

// A cannedStream is the body of every reply.
type cannedStream string

func (c cannedStream) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {eventStream}}, Body: io.NopCloser(strings.NewReader(string(c)))}, nil
}

// sdkParams returns the params of the requests that go-sdk finds in a stream, and
// whether it got as far as a response. If not, it may have dropped the last requests.
func sdkParams(t *testing.T, stream string) (all []string, answered bool) {
	transport := mcp.StreamableClientTransport{Endpoint: "http://localhost", HTTPClient: &http.Client{Transport: cannedStream(stream)}, MaxRetries: -1}
	conn, err := transport.Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := conn.Write(t.Context(), &jsonrpc.Request{ID: rpc.IntID(1), Method: rpc.CallTool}); err != nil {
		t.Fatal(err)
	}
	for {
		switch message, _ := conn.Read(t.Context()); message := message.(type) {
		case *jsonrpc.Request:
			all = append(all, string(message.Params))
		case *jsonrpc.Response:
			return all, message.Error == nil
		default:
			return all, false
		}
	}
}

// ownParams is sdkParams with our event reader in place of go-sdk's.
func ownParams(body io.Reader) (all []string, answered bool) {
	for events := newBodyReader(body); ; {
		e, err := events.event()
		if len(e.data) > 0 && (e.name == "" || e.name == "message") {
			switch message, _ := jsonrpc.DecodeMessage(e.data); message := message.(type) {
			case *jsonrpc.Request:
				all = append(all, string(message.Params))
			case *jsonrpc.Response:
				return all, message.Error == nil
			default:
				return all, false
			}
		}
		if err != nil {
			return all, false
		}
	}
}

func FuzzEventsAreReadAsTheSDKReadsThem(f *testing.F) {
	for _, stream := range []string{
		"data: MESSAGE\n\n", "data:MESSAGE", "event: message\r\ndata: MESSAGE\r\n\r\ndata: MESSAGE\r\n\r\n",
		": hello\n\nid: 1\nretry: 5\ndata:\n\ndata: MESSAGE\n", "event: other\ndata: MESSAGE\n\ndata: MESSAGE\n\n",
		"data: {\"jsonrpc\":\"2.0\",\n:\ndata\ndata:  \"method\":\"m\",\"params\":[\ndata: 1]}\n\n", "data\nData: x\n data: x\ndata: MESSAGE\n\n",
		"data: MESSAGE\ndata: MESSAGE\n\n", "data: " + strings.Repeat(" ", 5000) + "MESSAGE\n\n\n\ndata: MESSAGE\nevent: other\n\n",
	} {
		f.Add(stream)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		if strings.Contains(strings.ReplaceAll(stream, "\r\n", ""), "\r") || strings.HasPrefix(stream, "\ufeff") {
			t.Skip("go-sdk departs from the standard on a lone CR and on a byte-order mark")
		}
		for n := range strings.Count(stream, "MESSAGE") {
			stream = strings.Replace(stream, "MESSAGE", `{"jsonrpc":"2.0","method":"m","params":`+string(rpc.Marshal([]int{n}))+`}`, 1)
		}
		stream += "\n\ndata: " + `{"jsonrpc":"2.0","id":1,"result":{}}`
		theirs, theyFinished := sdkParams(t, stream)
		for _, split := range []func(io.Reader) io.Reader{iotest.DataErrReader, iotest.OneByteReader} {
			ours, finished := ownParams(split(strings.NewReader(stream)))
			if !finished {
				ours = ours[:min(len(ours), len(theirs))]
			}
			if finished != theyFinished || !slices.Equal(ours, theirs) {
				t.Errorf("got %q, %t, and go-sdk %q, %t", ours, finished, theirs, theyFinished)
			}
		}
	})
}

func FuzzDecodeSplitsAsParseObjectDoes(f *testing.F) {
	for _, seed := range []string{`{"id":1,"result":{"a":[1,{}]}}`, ` { "id" : "7" ,"id":null, "error":{} } `, `{"result":1}x`, `{"result":[}`, `{"a":1,}`, `[]`, `{}`,
		`{"\u0069d":"a:b,c}","result":"0123456789\"\\\n\u00e9é\ud800 and more"}`, `{"result":"0123456789\x"}`, `{"result":"\u12g4"}`, "{\"result\":\"0123456789\t0123456789\"}", `{"result":"0123456789\`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(checkDecode)
}

func checkDecode(t *testing.T, data []byte) {
	members, parseErr := rpc.ParseObject(data)
	m, err := decode(data)
	if valid := parseErr == nil && members != nil; len(data) < maxDepth && valid != (err == nil) {
		t.Fatalf("of %q, decode says %v, and ParseObject %v", data, err, parseErr)
	}
	if err == nil && (string(m.Get("result")) != string(members.Get("result")) || string(m.Get("id")) != string(members.Get("id"))) {
		t.Errorf("got %s, want %s", m.JSON(), members.JSON())
	}
}

func TestDecodeAgreesOnDamagedMessages(t *testing.T) {
	t.Parallel()
	const intact = `{"id" : "7","x":{"id":[1,"]"]},"result":{"t":"a long text, \"quoted\": C:\\ \u00e9 é☕ and {more} text\n"}}`
	const damage = "\"\\{}[]:,u 0\x00\x1f\x20\x21\x7f\x80\xa2\xdc\xff\n"
	random := rand.New(rand.NewPCG(3, 4))
	for range 50_000 {
		data := []byte(intact)
		for range 1 + random.IntN(3) {
			at := random.IntN(len(data))
			data = slices.Replace(data, at, at+random.IntN(2), []byte{damage[random.IntN(len(damage))]}[:random.IntN(2)]...)
		}
		checkDecode(t, data)
	}
}

// Long strings are checked in parts. Runs of escapes, and damage, are put where the parts meet.
func TestDecodeAgreesOnLongStrings(t *testing.T) {
	t.Parallel()
	const head, length = `{"result":"`, 3 * longString
	pieces := []string{`\\`, `\"`, `\\\\\\`, `\u00e9`, `\n`, "é", "x", `\`, `"`, `\u00`, "\t", `","more":"`}
	random := rand.New(rand.NewPCG(5, 6))
	valid := 0
	for range 600 {
		var odd []byte
		for range 1 + random.IntN(4) {
			odd = append(odd, pieces[random.IntN(len(pieces))]...)
		}
		data := []byte(head + strings.Repeat("x", length) + `","id":1}`)
		seam := len(head) + []int{longString, 2*longString + 4, length - len(odd) - 2}[random.IntN(3)]
		copy(data[seam+2-random.IntN(len(odd)+4):], odd)
		_, wantErr := rpc.ParseObject(data)
		if m, err := decode(data); (err == nil) != (wantErr == nil) || err == nil && string(m.Get("id")) != "1" {
			t.Fatalf("with %q near %d, decode says %v, and ParseObject %v", odd, seam, err, wantErr)
		} else if err == nil {
			valid++
		}
	}
	if valid < 100 || valid > 500 {
		t.Errorf("%d of 600 messages were valid, which tries one side too little", valid)
	}
	for _, text := range []string{strings.Repeat(`\\`, 20*longString), "x" + strings.Repeat(`\"`, 20*longString)} {
		if m, err := decode([]byte(head + text + `"}`)); err != nil || len(m.Get("result")) != len(text)+2 {
			t.Errorf("a string of nothing but %q: %v", text[1:3], err)
		}
	}
}

func TestLongLinesKeepTheirBytes(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	var sent []string
	var stream strings.Builder
	for n := range 200 {
		size := max(1, random.IntN(4)*chunkSize+random.IntN(3)*4096+random.IntN(20)-10)
		sent = append(sent, strings.Repeat(string(rune('a'+n%26)), size))
		end := []string{"\n", "\r\n", "\r"}[random.IntN(3)]
		stream.WriteString("data: " + sent[n] + end + end)
	}
	var got [][]byte // compared last, so that memory which was used again shows
	for events := newBodyReader(iotest.HalfReader(strings.NewReader(stream.String()))); ; {
		e, err := events.event()
		if err != nil {
			break
		}
		got = append(got, e.data)
	}
	if !slices.EqualFunc(got, sent, func(a []byte, b string) bool { return string(a) == b }) {
		t.Errorf("%d events were sent, and the %d that were read differ from them", len(sent), len(got))
	}
}

func BenchmarkDecode(b *testing.B) {
	data := []byte(`{"id":1,"result":{"text":"` + strings.Repeat(`- Sow \"early\" peas under glass; see C:\\garden for the café's list ☕, then thin them out.\n`, 10_000) + `"}}`)
	for name, split := range map[string]func([]byte) (rpc.Object, error){"ours": decode, "library": rpc.ParseObject} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if _, err := split(data); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
