package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// fileList holds the sizes of the files that must be in a folder, by path. ClickHouse takes whatever
// parts it finds for the whole table, so only such a list shows that a copy lacks some.
type fileList map[string]int64

// These stand in place of a size.
const (
	anySize         = -1 // a folder
	partOrSuccessor = -2 // a part of a running engine, which may since have been merged or rewritten
)

// whileRunning is all that stays in place while the engine runs.
var whileRunning = fileList{dataDir: anySize}

// listFiles is for a folder whose engine has stopped.
func (f folder) listFiles() (fileList, error) {
	list := fileList{}
	err := fs.WalkDir(os.DirFS(string(f)), dataDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && strings.Contains(entry.Name(), "tmp") { // the engine discards those
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err == nil && info.Mode().IsRegular() && path != dataDir+"/status" {
			list[path] = info.Size()
		}
		return err
	})
	return list, err
}

func (f folder) saveFileList(list fileList) error {
	text, _ := json.Marshal(list) // strings and numbers
	return f.write(fileListFile, string(text))
}

// links returns where ClickHouse keeps each database and table, by the link that bears its name.
func (f folder) links() map[string]string {
	databases, _ := fs.Glob(os.DirFS(string(f)), dataDir+"/metadata/*") // the patterns are sound
	tables, _ := fs.Glob(os.DirFS(string(f)), dataDir+"/data/*/*")
	targets := map[string]string{}
	for _, link := range slices.Concat(databases, tables) {
		if target, err := os.Readlink(f.path(link)); err == nil {
			targets[link] = filepath.Join(filepath.Dir(link), target)
		}
	}
	return targets
}

// lostTables finds the databases and tables whose whole folder or definition is gone. The engine would
// start without them, or make them anew and empty.
func (f folder) lostTables() (found []string) {
	for link, target := range f.links() {
		definition := link + ".sql"
		if database := filepath.Base(filepath.Dir(link)); database != "metadata" {
			definition = filepath.Join(dataDir, "metadata", database, filepath.Base(link)+".sql")
		}
		for _, path := range []string{target, definition} {
			if !f.has(path) {
				found = append(found, fmt.Sprintf("%s: %s is missing", filepath.Base(link), path))
				break
			}
		}
	}
	slices.Sort(found)
	return found
}

func (f folder) has(path string) bool {
	_, err := os.Stat(f.path(path))
	return err == nil
}

// checkFiles compares the folder with its list.
func (f folder) checkFiles() (found []string, err error) {
	var list fileList
	text, err := os.ReadFile(f.path(fileListFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	_ = json.Unmarshal(text, &list) // a new folder has no list, and a full disk may have cut it short

	tableAt := map[string]string{}
	for link, target := range f.links() {
		tableAt[target] = filepath.Base(link) + ": "
	}
	for _, path := range slices.Sorted(maps.Keys(list)) {
		if list[path] == partOrSuccessor {
			continue
		}
		what := tableAt[filepath.Dir(filepath.Dir(path))] + path // a table has a folder for each part
		if info, err := os.Stat(f.path(path)); err != nil {
			found = append(found, what+" is missing")
		} else if list[path] != anySize && info.Size() != list[path] {
			found = append(found, fmt.Sprintf("%s has %d bytes, and had %d", what, info.Size(), list[path]))
		}
	}
	return append(found, f.lostParts(list)...), nil
}
