package contextrepo_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
	"github.com/kontexted/kontexted-mcp/internal/testing/hostedtest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

const key = "gm_public_s3cr3t"

type (
	object = map[string]any
	canned = hostedtest.Canned
)

// A fake is a Context Repo account. Tests change its fields inside Edit.
type fake struct {
	*hostedtest.Server
	mux      *http.ServeMux
	records  map[string][]object // by the plural in the route
	versions map[any][]object    // by record id, newest first
	members  map[any][]object    // by collection id
	sessions map[any][]any       // the chunk ids returned in each
	counts   map[string]int      // of the ids given out, by prefix

	sessionsExpireAt int64
}

// newUser returns a user whose variables point at a fake.
func newUser(t *testing.T) (*clitest.User, *fake) {
	t.Parallel()
	f := &fake{
		mux: http.NewServeMux(), records: map[string][]object{}, versions: map[any][]object{}, members: map[any][]object{},
		sessions: map[any][]any{}, counts: map[string]int{}, sessionsExpireAt: 1 << 50,
	}
	for _, kind := range []string{"prompts", "documents", "collections"} {
		f.routeRecords(kind)
	}
	f.routeMembers()
	f.routeSearch()
	f.Server = hostedtest.New(t, f.mux)
	user := clitest.NewUser(t)
	user.Setenv("CONTEXTREPO_API_URL", f.URL)
	user.Setenv("CONTEXTREPO_API_KEY", key)
	return user, f
}

func serve(t *testing.T) (*clitest.Client, *fake) {
	user, f := newUser(t)
	return user.Connect("serve", "context-repo", "--write"), f
}

// A call is a request, with the record that its route names.
type call struct {
	*http.Request
	body, record object
}

func data(v any) object { return object{"data": v} }

func failure(status int, message string) object {
	return object{"error": object{"code": status, "message": message}}
}

// handle serves a route. An answer of nil is a 204.
func (f *fake) handle(pattern string, answer func(call) object) {
	f.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		c := call{Request: r}
		_ = json.NewDecoder(r.Body).Decode(&c.body) // most have none
		c.record = f.find(strings.Split(r.URL.Path, "/")[2], r.PathValue("id"))
		var reply object
		switch {
		case r.Header.Get("Authorization") != "API-Key "+key:
			reply = failure(401, "API key not found: "+r.Header.Get("Authorization"))
		case r.Header.Get("Content-Type") != "application/json":
			reply = failure(400, "Expected JSON")
		case r.PathValue("id") != "" && c.record == nil:
			reply = failure(404, "No such item")
		default:
			reply = answer(c)
		}
		if reply == nil {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		if failed, ok := reply["error"].(object); ok {
			w.WriteHeader(failed["code"].(int))
		}
		_ = json.NewEncoder(w).Encode(reply) // the client may have gone
	})
}

func (f *fake) newID(prefix string) string {
	f.counts[prefix]++
	return prefix + strconv.Itoa(f.counts[prefix])
}

func having(field string, want any) func(object) bool {
	return func(o object) bool { return o[field] == want }
}

func first(list []object, matches func(object) bool) object {
	if i := slices.IndexFunc(list, matches); i >= 0 {
		return list[i]
	}
	return nil
}

func (f *fake) find(kind string, id any) object { return first(f.records[kind], having("id", id)) }

// create stores a record. Ids count from p1, d1 and c1.
func (f *fake) create(kind string, fields object) object {
	record := map[string]object{
		"prompts":     {"isPublic": false},
		"documents":   {"status": "ready", "sourceType": "text", "createdAt": 1767225600000},
		"collections": {"itemCount": 0},
	}[kind]
	record["id"] = f.newID(kind[:1])
	f.records[kind] = append(f.records[kind], record)
	return f.update(record, fields)
}

func (f *fake) update(record, fields object) object {
	maps.Copy(record, fields)
	if content, ok := fields["content"]; ok {
		id := record["id"]
		record["currentVersion"] = len(f.versions[id]) + 1
		version := object{"_id": f.newID("v"), "version": record["currentVersion"], "userName": "Owner", "changeLog": fields["changeLog"], "content": content}
		if record["status"] != nil {
			version["title"] = record["title"]
		}
		f.versions[id] = slices.Insert(f.versions[id], 0, version)
	}
	return record
}

// matching returns the records that hold words and carry the request's tags.
func (f *fake) matching(c call, kind, words string) (found []object) {
	for _, record := range f.records[kind] {
		tags, _ := record["tags"].([]any)
		lacksTag := slices.ContainsFunc(strings.Split(c.FormValue("tags"), ","), func(tag string) bool { return tag != "" && !slices.Contains(tags, any(tag)) })
		collection := c.FormValue("collectionId")
		isOutside := collection != "" && !slices.ContainsFunc(f.members[collection], having("itemId", record["id"]))
		if !lacksTag && !isOutside && strings.Contains(fmt.Sprint(record["title"], record["name"], record["description"]), words) {
			row := maps.Clone(record)
			delete(row, "content")
			found = append(found, row)
		}
	}
	return found
}

func page(c call, rows []object) object {
	start, _ := strconv.Atoi(strings.TrimPrefix(c.FormValue("cursor"), "at+"))
	limit, _ := strconv.Atoi(cmp.Or(c.FormValue("limit"), "20"))
	if limit > 100 {
		return failure(400, "The limit is 100")
	}
	end := min(start+limit, len(rows))
	return object{"data": append([]object{}, rows[start:end]...), "pagination": object{"cursor": "at+" + strconv.Itoa(end), "hasMore": end < len(rows)}}
}

func (f *fake) routeRecords(kind string) {
	all, one := " /v1/"+kind, " /v1/"+kind+"/{id}"
	keyword := "search"
	if kind == "prompts" {
		keyword = "q"
	}
	f.handle("GET"+all, func(c call) object { return page(c, f.matching(c, kind, c.FormValue(keyword))) })
	f.handle("POST"+all, func(c call) object { return data(f.create(kind, c.body)) })
	f.handle("GET"+one, func(c call) object { return data(c.record) })
	f.handle("PATCH"+one, func(c call) object { return data(f.update(c.record, c.body)) })
	f.handle("DELETE"+one, func(c call) object {
		f.records[kind] = slices.DeleteFunc(f.records[kind], having("id", c.record["id"]))
		return nil
	})
	if kind == "collections" {
		return
	}
	f.handle("GET"+one+"/versions", func(c call) object { return data(f.versions[c.record["id"]]) })
	f.handle("POST"+one+"/restore", func(c call) object {
		version := first(f.versions[c.record["id"]], having("_id", c.body["versionId"]))
		if version == nil {
			return failure(404, "No such version")
		}
		return data(f.update(c.record, object{"content": version["content"]}))
	})
}

func (f *fake) routeMembers() {
	const route = " /v1/collections/{id}/items"
	f.handle("GET"+route, func(c call) object { return page(c, f.members[c.record["id"]]) })
	f.handle("POST"+route, func(c call) object {
		id, ids, added := c.record["id"], c.body["itemIds"].([]any), 0
		for _, item := range ids {
			if !slices.ContainsFunc(f.members[id], having("itemId", item)) {
				title := f.find(c.body["itemType"].(string)+"s", item)["title"]
				f.members[id] = append(f.members[id], object{"itemId": item, "itemType": c.body["itemType"], "title": title})
				added++
			}
		}
		c.record["itemCount"] = len(f.members[id])
		return data(object{"added": added, "alreadyInCollection": len(ids) - added})
	})
	f.handle("PUT"+route, func(c call) object {
		id := c.record["id"]
		before := len(f.members[id])
		f.members[id] = slices.DeleteFunc(f.members[id], func(m object) bool { return slices.Contains(c.body["itemIds"].([]any), m["itemId"]) })
		c.record["itemCount"] = len(f.members[id])
		return data(object{"removed": before - len(f.members[id])})
	})
}

// chunks returns the paragraphs of every document, with ids such as d1-0.
func (f *fake) chunks() (chunks []object) {
	for _, d := range f.records["documents"] {
		paragraphs := strings.Split(d["content"].(string), "\n\n")
		id := func(i int) any {
			if i < 0 || i == len(paragraphs) {
				return nil
			}
			return fmt.Sprint(d["id"], "-", i)
		}
		for i, text := range paragraphs {
			chunks = append(chunks, object{
				"chunkId": id(i), "score": 0.8149, "level": "paragraph", "chunkIndex": i, "content": text, "documentTitle": d["title"],
				"documentId": d["id"], "parentId": fmt.Sprint(d["id"], "-root"), "siblingIds": object{"prev": id(i - 1), "next": id(i + 1)},
			})
		}
	}
	return chunks
}

func (f *fake) routeSearch() {
	f.handle("GET /v1/user/me", func(call) object {
		return data(object{"id": "u1", "name": "Owner", "email": "owner@example.com", "externalId": "x1", "authMethod": "api_key", "permissions": []string{"prompts.read", "documents.read"}})
	})
	f.handle("GET /v1/mcp/capabilities", func(call) object { return data(object{"version": 1}) })
	f.handle("GET /v1/search", func(c call) object {
		found := map[string][]object{}
		for kind := range f.records {
			if wanted := cmp.Or(c.FormValue("type"), "all"); wanted != "all" && wanted != kind {
				continue
			}
			for _, hit := range f.matching(c, kind, c.FormValue("q")) {
				hit[strings.TrimSuffix(kind, "s")+"Id"] = hit["id"]
				delete(hit, "id")
				if c.FormValue("semantic") == "false" {
					hit["chunkId"], hit["highlight"] = "d1-0", "the **match**\nin context"
				} else {
					hit["score"], hit["matchedItems"] = 0.7, hit["itemCount"]
				}
				found[kind] = append(found[kind], hit)
			}
		}
		return data(found)
	})
	f.handle("POST /v1/pd/session", func(call) object {
		id := f.newID("s")
		f.sessions[id] = nil
		return data(object{"sessionId": id, "expiresAt": f.sessionsExpireAt})
	})
	f.handle("POST /v1/pd/search", func(c call) object {
		session := c.body["sessionId"]
		seen, known := f.sessions[session]
		if session != nil && !known || c.body["documentId"] != nil && f.find("documents", c.body["documentId"]) == nil {
			return failure(404, "No such item")
		}
		results := slices.DeleteFunc(f.chunks(), func(chunk object) bool {
			return slices.Contains(seen, chunk["chunkId"]) || !strings.Contains(chunk["content"].(string), c.body["query"].(string))
		})
		for _, chunk := range results {
			if session != nil {
				f.sessions[session] = append(f.sessions[session], chunk["chunkId"])
			}
		}
		return data(object{"results": results, "meta": object{"totalResults": len(results)}})
	})
	f.handle("GET /v1/pd/read/{chunk}", func(c call) object {
		chunk := first(f.chunks(), having("chunkId", c.PathValue("chunk")))
		if chunk == nil {
			return failure(404, "No such chunk")
		}
		siblings, text := chunk["siblingIds"].(object), chunk["content"].(string)
		return data(object{
			"chunkId": chunk["chunkId"], "level": chunk["level"], "content": text,
			"hierarchy": object{"documentTitle": chunk["documentTitle"], "documentId": chunk["documentId"], "sectionPath": "Intro", "position": object{
				"chunkIndex": chunk["chunkIndex"], "parentChunkId": chunk["parentId"], "prevSiblingId": siblings["prev"], "nextSiblingId": siblings["next"],
			}},
			"metadata": object{"wordCount": len(strings.Fields(text)), "startIndex": 0, "endIndex": len(text), "headingText": "Intro"},
		})
	})
	f.handle("POST /v1/pd/expand", func(c call) object {
		from := first(f.chunks(), having("chunkId", c.body["chunkId"]))
		chunks := slices.DeleteFunc(f.chunks(), func(to object) bool {
			step := to["chunkIndex"].(int) - from["chunkIndex"].(int)
			return !map[any]bool{"next": step == 1, "previous": step == -1, "surrounding": step*step <= 1}[c.body["direction"]]
		})
		for _, chunk := range chunks {
			chunk["_id"], chunk["chunkId"] = chunk["chunkId"], nil
		}
		return data(object{"chunks": chunks})
	})
	f.handle("POST /v1/reason", func(call) object {
		return data(object{
			"answer": "Run make [[d1-0]].", "citations": f.chunks()[:1], "gaps": []string{"Nothing on rollback."}, "conflicts": []string{"Two ports are named."},
			"meta": object{"chunksGathered": 3, "citationsDropped": 0, "latencyMs": 120},
		})
	})
}
