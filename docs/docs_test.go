// Package docs holds the tests that keep the manual true.
package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/server/setup"
	"github.com/tracegrade/tracegrade/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

// eachMatch calls check with every match's first group in the manual, and where it stands.
func eachMatch(t *testing.T, pattern string, check func(page, place, text string)) {
	t.Helper()
	pages, _ := filepath.Glob("*.md")
	found := 0
	for _, page := range append(pages, "../README.md", "../CHANGELOG.md") {
		content, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		text := string(content)
		for _, at := range regexp.MustCompile(pattern).FindAllStringSubmatchIndex(text, -1) {
			found++
			check(page, fmt.Sprintf("%s:%d", page, strings.Count(text[:at[0]], "\n")+1), text[at[2]:at[3]])
		}
	}
	if found == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
}

// A block marked yaml is a whole config. Other YAML is marked yml.
func TestConfigsLoad(t *testing.T) {
	eachMatch(t, "(?s)```yaml\n(.*?)```", func(_, place, text string) {
		if _, err := setup.Parse("block.yaml", []byte(text), setup.Options{}); err != nil {
			t.Errorf("%s: %v", place, err)
		}
	})
}

func TestQueriesRun(t *testing.T) {
	dsn := storetest.DSN(t)
	db := storetest.Open(t, dsn)
	scorers := []storetest.SeedScorer{{Name: "tools_ok", Version: "a", Rate: 1}, {Name: "follows_policy", Version: "b", Rate: 0.3}}
	if err := storetest.Seed(t.Context(), dsn, 200, time.Hour, scorers); err != nil {
		t.Fatal(err)
	}
	comment := regexp.MustCompile(`(?m)--.*$`)
	eachMatch(t, "(?s)```sql\n(.*?)```", func(_, place, text string) {
		for query := range strings.SplitSeq(comment.ReplaceAllString(text, ""), ";") {
			if strings.TrimSpace(query) == "" {
				continue
			}
			if err := db.ReadOnly(t.Context(), query, func([]string, []any) error { return nil }); err != nil {
				t.Errorf("%s: %v", place, err)
			}
		}
	})
}

func TestLinksLeadSomewhere(t *testing.T) {
	notInAnchor := regexp.MustCompile("[^a-z0-9_\n#-]")
	eachMatch(t, `\]\(([^):\s]+)\)`, func(page, place, link string) {
		file, anchor, _ := strings.Cut(link, "#")
		if file != "" {
			page = filepath.Join(filepath.Dir(page), file)
		}
		if _, err := os.Stat(page); err != nil {
			t.Errorf("%s: %v", place, err)
		} else if anchor != "" {
			content, _ := os.ReadFile(page)
			headings := notInAnchor.ReplaceAllString(strings.ReplaceAll(strings.ToLower(string(content)), " ", "-"), "")
			if !strings.Contains(headings, "#-"+anchor+"\n") {
				t.Errorf("%s: %s has no heading %q", place, page, anchor)
			}
		}
	})
}
