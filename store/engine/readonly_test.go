//go:build linux || darwin

package engine

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/store"
)

// The test is here because the engine takes its users only from its own settings.
func TestAReadOnlyUserCanQueryTheStore(t *testing.T) {
	defer func(text string) { usersXML = text }(usersXML)
	usersXML = strings.NewReplacer(
		"<profiles>", "<profiles><reader><readonly>1</readonly></reader>",
		"<users>", `<users><reader><password_sha256_hex>%[1]x</password_sha256_hex><profile>reader</profile>
			<grants><query>GRANT SELECT ON tracegrade.*</query></grants></reader>`).Replace(usersXML)
	dsn := start(t, t.TempDir()).DSN()
	open := func(dsn string) *store.Store {
		s, err := store.Open(t.Context(), dsn)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { s.Close() })
		return s
	}
	if err := open(dsn).Migrate(t.Context()); err != nil {
		t.Fatal(err)
	}
	var got string
	err := open(strings.Replace(dsn, user+":", "reader:", 1)).ReadOnly(t.Context(),
		`SELECT count(), (SELECT count() FROM trace_scores), currentUser() FROM scored_traces`,
		func(_ []string, values []any) error { got = fmt.Sprint(values); return nil })
	if err != nil || got != "[0 0 reader]" {
		t.Errorf("got %s, %v", got, err)
	}
}
