package server

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"
)

// cutShortWait is how long a file that has only lost its end must stay so. A program that writes it
// slowly leaves it like that, but so does someone who deletes the last scorer.
const cutShortWait = 10 * time.Second

// noSettings matches YAML of nothing but blank lines and comments.
var noSettings = regexp.MustCompile(`^\x{FEFF}?(?:\s|---|#.*)*$`)

// readAll returns each file's text. The config's loader reports those that cannot be read.
func readAll(paths []string) map[string]string {
	texts := map[string]string{}
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		texts[path] = string(text)
	}
	return texts
}

// checkWhole refuses files that were emptied or are still being written. before has their last good texts.
func checkWhole(main string, before, now map[string]string) error {
	for path, text := range now {
		old := before[path]
		info, err := os.Stat(path)
		switch {
		case text == old || err != nil:
		case strings.TrimSpace(text) == "" && old != "" || path == main && noSettings.MatchString(text) && !noSettings.MatchString(old):
			return fmt.Errorf("%s is empty; to run with nothing in it, restart", path)
		case isOpenForWriting(path):
			return fmt.Errorf("%s is still being written", path)
		case strings.HasPrefix(strings.TrimSpace(old), text) && time.Since(info.ModTime()).Abs() < cutShortWait:
			return fmt.Errorf("%s has lost its end and may still be being written; it applies if it stays so for %s", path, cutShortWait)
		}
	}
	return nil
}
