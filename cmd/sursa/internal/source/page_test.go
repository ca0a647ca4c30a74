package source

import (
	"io/fs"
	"testing"

	"github.com/sursa-go/sursa/internal/expect"
)

// Tests may run as root, whom no file's mode keeps out.
func TestAFileThatCannotBeOpenedHasNoID(t *testing.T) {
	found := pageOf(nil, fs.ErrPermission, "a.md", site{})
	expect.Matches(t, found.Err, fs.ErrPermission)
	expect.Equal(t, "its id and path", found.ID+"|"+found.Path, "|a.md")
}
