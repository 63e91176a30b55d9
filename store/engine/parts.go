package engine

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// notePartsEvery must stay well below the tables' old_parts_lifetime. ClickHouse removes rows by first
// putting an empty part in their place, which stays that long, so a list this fresh knows of every removal.
const notePartsEvery = 2 * time.Second

// part is a folder with the rows of one partition from a range of inserts.
type part struct {
	name, partition string
	first, last     int
}

// A part's name ends with how often it was merged, and then with its latest mutation if it had one.
var partName = regexp.MustCompile(`^([0-9a-z-]+)_(\d+)_(\d+)_\d+(_\d+)?$`)

func parsePart(name string) (p part, ok bool) {
	match := partName.FindStringSubmatch(name)
	if match == nil {
		return part{}, false
	}
	first, _ := strconv.Atoi(match[2]) // digits
	last, _ := strconv.Atoi(match[3])
	return part{name: name, partition: match[1], first: first, last: last}, true
}

// covers reports whether p is other, or was made from it.
func (p part) covers(other part) bool {
	return p.partition == other.partition && p.first <= other.first && p.last >= other.last
}

// partsIn takes the path of a table's folder.
func (f folder) partsIn(table string) (parts []part) {
	entries, _ := os.ReadDir(f.path(table)) // a table that was just dropped has no parts
	for _, entry := range entries {
		if p, ok := parsePart(entry.Name()); ok {
			parts = append(parts, p)
		}
	}
	return parts
}

// listParts is for a folder whose engine runs. It leaves out the parts whose rows were all removed.
// A part never changes, so those in the earlier list are known to have rows.
func (f folder) listParts(earlier fileList) fileList {
	list := maps.Clone(whileRunning)
	for _, table := range f.links() {
		var filled, empty []part
		for _, p := range f.partsIn(table) {
			if _, listed := earlier[filepath.Join(table, p.name)]; listed {
				filled = append(filled, p)
				continue
			}
			switch rows, err := os.ReadFile(f.path(filepath.Join(table, p.name, "count.txt"))); {
			case err != nil: // it is being removed
			case string(rows) == "0":
				empty = append(empty, p)
			default:
				filled = append(filled, p)
			}
		}
		for _, p := range filled {
			if !slices.ContainsFunc(empty, func(e part) bool { return e.covers(p) }) {
				list[filepath.Join(table, p.name)] = partOrSuccessor
			}
		}
	}
	return list
}

// noteParts keeps the folder's list fresh while the engine runs, for the start after a crash.
func (e *Engine) noteParts() {
	list := e.folder.listParts(e.noted)
	if maps.Equal(list, e.noted) {
		return
	}
	if e.noted = list; e.folder.saveFileList(list) != nil {
		// The disk is full. No list is better than an old one, which would take removals for damage.
		e.noted, _ = nil, os.Truncate(e.folder.path(fileListFile), 0)
	}
}

// lostParts names the listed parts whose rows no part holds any longer. It leaves a table that has gone
// whole to lostTables, as it may have been dropped.
func (f folder) lostParts(list fileList) (found []string) {
	for link, table := range f.links() {
		present := f.partsIn(table)
		for path := range list {
			p, _ := parsePart(filepath.Base(path))
			if list[path] == partOrSuccessor && filepath.Dir(path) == table && f.has(table) &&
				!slices.ContainsFunc(present, func(other part) bool { return other.covers(p) }) {
				found = append(found, fmt.Sprintf("%s: %s is missing", filepath.Base(link), path))
			}
		}
	}
	slices.Sort(found)
	return found
}
