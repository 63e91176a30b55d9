package fleet

import (
	"bytes"
	"errors"
	"os/exec"
	"path/filepath"
	"testing"
)

// TestBackupAndRestore follows both recipes of docs/operations.md. Neither copies anything of NATS.
func TestBackupAndRestore(t *testing.T) {
	overlap(t)
	const runs = 200
	send := func(to *process, first int) {
		to.awaitReady()
		deliver(t, whole(first, runs, 100), to)
	}
	dir := t.TempDir()
	service := serve(t, "original", rulesConfig, nil, "--data-dir", dir)
	send(service, 0)
	checkCases(t, service, runs)
	send(service, runs) // these are stored, and perhaps not yet scored
	service.stop()

	copied := t.TempDir()
	must(t, exec.Command("cp", "-a", filepath.Join(dir, "clickhouse"), copied).Run())
	service = serve(t, "copy", rulesConfig, nil, "--data-dir", copied)
	send(service, 2*runs)
	db := connect(t, copied)
	db.awaitScored(3*runs, patience)
	checkCases(t, service, 3*runs)

	backup := "File('" + filepath.Join(copied, "clickhouse", "backups", "today") + "')"
	must(t, db.conn.Exec(t.Context(), "BACKUP DATABASE tracegrade TO "+backup))
	service.stop()
	address := freeAddress()
	server := launch(t, "clickhouse", address, nil, tracegrade, "engine", "run", "--data-dir", copied, "--port", port(address))
	await(t, patience, func() error {
		if !bytes.Contains(server.output(), []byte(copied)) {
			return errors.New("the engine has not printed the path of its DSN")
		}
		return nil
	})
	db = connect(t, copied)
	must(t, db.conn.Exec(t.Context(), "DROP DATABASE tracegrade SYNC"))
	must(t, db.conn.Exec(t.Context(), "RESTORE DATABASE tracegrade FROM "+backup))
	service = serve(t, "restored", rulesConfig, []string{"TRACEGRADE_CLICKHOUSE_DSN=" + db.dsn}, "--data-dir", t.TempDir())
	send(service, 3*runs)
	db.awaitScored(4*runs, patience)
	checkCases(t, service, 4*runs)
}
