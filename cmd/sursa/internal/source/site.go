package source

import (
	"io/fs"
	"os"
	"path/filepath"
)

// A site is what a folder and those above it say of its pages.
type site struct {
	// folderName is that of the folder itself.
	folderName                                string
	isVault, isMkDocs, isHugoOrJekyll, drafts bool
}

// marks has the files that show which tool a folder is for.
func (s *site) marks() map[string]*bool {
	return map[string]*bool{
		".obsidian":  &s.isVault,
		"mkdocs.yml": &s.isMkDocs, "mkdocs.yaml": &s.isMkDocs,
		"hugo.toml": &s.isHugoOrJekyll, "hugo.yaml": &s.isHugoOrJekyll, "archetypes": &s.isHugoOrJekyll, "_config.yml": &s.isHugoOrJekyll,
	}
}

func (s *site) notice(entries []fs.DirEntry) {
	marks := s.marks()
	for _, entry := range entries {
		if mark := marks[entry.Name()]; mark != nil {
			*mark = true
		}
	}
}

// siteAround looks in the folders above this one.
func siteAround(folder string) site {
	s := site{folderName: filepath.Base(folder)}
	for ; filepath.Dir(folder) != folder; folder = filepath.Dir(folder) {
		for name, mark := range s.marks() {
			if _, err := os.Lstat(filepath.Join(filepath.Dir(folder), name)); err == nil {
				*mark = true
			}
		}
	}
	return s
}
