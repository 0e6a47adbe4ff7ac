package profiles

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Everything that is stored carries its format. Raise one when an older program
// would misread the new data, or lose a part of it by writing it back, and add
// fixtures under testdata.
const (
	indexFormat    = 1
	partListFormat = 1
	profileFormat  = 2 // the newest; see [Profile.Format]
)

var (
	errNewer   = errors.New("stored by a newer kontexted-mcp")
	errDamaged = errors.New("damaged")
	errMissing = errors.New("missing")
)

// A record is a profile as it is stored.
type record struct {
	Version int      `json:"version"`
	Profile *Profile `json:"profile"`
}

func encodeProfile(p *Profile) ([]byte, error) { return json.Marshal(record{p.Format(), p}) }

// indent lays valid JSON out for a file that someone may look into.
func indent(data []byte) []byte {
	var b bytes.Buffer
	_ = json.Indent(&b, data, "", "  ")
	return append(b.Bytes(), '\n')
}

// decode reads stored JSON, unless its format is past newest. It drops the
// decoder's errors, which quote their input.
func decode(data []byte, newest int, v any) error {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var head struct{ Version int }
	switch {
	case json.Unmarshal(data, &head) != nil || head.Version < 1:
		return errDamaged
	case head.Version > newest:
		return fmt.Errorf("%w (format %d; this one knows %d); upgrade this one", errNewer, head.Version, newest)
	case json.Unmarshal(data, v) != nil:
		return errDamaged
	}
	return nil
}

const idLength = 16

// newID returns a random name that is safe as a file name everywhere.
func newID() string {
	var id [idLength / 2]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}

func isID(s string) bool { return len(s) == idLength && strings.Trim(s, "0123456789abcdef") == "" }
