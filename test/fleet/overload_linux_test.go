package fleet

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// memoryCapMB is what docs/operations.md promises of the service and its engine together.
const memoryCapMB = 2048

// watchMemory fails the test if the process and its engine pass limitMB.
func watchMemory(t *testing.T, p *process, limitMB float64) {
	var peak float64
	var watching sync.WaitGroup
	watching.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(200 * time.Millisecond) {
			peak = max(peak, p.residentMB())
		}
	})
	t.Cleanup(func() {
		watching.Wait()
		t.Logf("peak memory: %.0f MB", peak)
		if peak > limitMB {
			t.Errorf("the cap is %.0f MB", limitMB)
		}
	})
}

// flood keeps some senders busy with requests of whole runs. One that is refused is sent again.
type flood struct {
	to            *process
	runs, size    int // in each request, and of each
	next, settled atomic.Int64

	mu       sync.Mutex
	statuses map[int]int
}

// run returns the statuses that the senders got, and the runs that they offered, by the second.
func (f *flood) run(t *testing.T, senders int, length, pause time.Duration) (map[int]int, float64) {
	f.statuses = map[int]int{}
	ctx, cancel := context.WithTimeout(t.Context(), length)
	defer cancel()
	var offered atomic.Int64
	var group sync.WaitGroup
	for range senders {
		group.Go(func() {
			for ctx.Err() == nil {
				body := whole(int(f.next.Add(int64(f.runs)))-f.runs, f.runs, f.size)
				for ctx.Err() == nil {
					if offered.Add(int64(f.runs)); f.send(t, body) {
						break
					}
					time.Sleep(pause)
				}
			}
		})
	}
	group.Wait()
	return maps.Clone(f.statuses), float64(offered.Load()) / length.Seconds()
}

// wave sends requests all at once, and none again.
func (f *flood) wave(t *testing.T, requests int) map[int]int {
	f.statuses = map[int]int{}
	var bodies [][]byte
	for i := range requests {
		bodies = append(bodies, whole(i*f.runs, f.runs, f.size))
	}
	var group sync.WaitGroup
	for _, body := range bodies {
		group.Go(func() { f.send(t, body) })
	}
	group.Wait()
	return f.statuses
}

// send reports whether the request was acknowledged.
func (f *flood) send(t *testing.T, body []byte) bool {
	status := post(t.Context(), f.to, body)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.statuses[status]++; status == http.StatusOK {
		f.settled.Add(int64(f.runs))
	}
	return status == http.StatusOK
}

func checkRefusals(t *testing.T, statuses map[int]int) {
	t.Helper()
	refused := statuses[http.StatusTooManyRequests] + statuses[http.StatusServiceUnavailable]
	for status, n := range statuses {
		if status != http.StatusOK && (status == 0 || !retryable(status)) {
			t.Errorf("%d requests got status %d (0 is no answer)", n, status)
		}
	}
	if refused == 0 {
		t.Error("no request was refused")
	}
}

// awaitAcknowledged waits until the store is at rest with all that was acknowledged scored.
// A refused request may have been stored too, even after its answer, so there may be more.
func (f *flood) awaitAcknowledged(db database) {
	const countStored = `SELECT uniqExact(trace_id) FROM tracegrade.fragments`
	if stored := db.count(countStored); stored < int(f.settled.Load()) {
		db.t.Errorf("%d runs were acknowledged and %d are stored", f.settled.Load(), stored)
	}
	await(db.t, 20*time.Minute, func() error { return db.checkScored(db.count(countStored)) })
	f.to.awaitReady()
}

// TestOverload, in its short form, sends one wave that is larger than the room for requests. The long
// form keeps up ten times the sustainable load for a minute.
func TestOverload(t *testing.T) {
	overlap(t)
	dir := t.TempDir()
	service := serve(t, "service", rulesConfig, nil, "--data-dir", dir)
	service.awaitReady()
	db := connect(t, dir)
	watchMemory(t, service, memoryCapMB)
	f := &flood{to: service, runs: 100, size: 20_000}
	if !*long {
		checkRefusals(t, f.wave(t, 150))
		f.awaitAcknowledged(db)
		return
	}

	began := time.Now()
	f.run(t, 2, 10*time.Second, time.Second)
	f.awaitAcknowledged(db)
	sustainable := float64(f.settled.Load()) / time.Since(began).Seconds()

	statuses, offered := f.run(t, 400, time.Minute, 500*time.Millisecond)
	checkRefusals(t, statuses)
	if offered < 10*sustainable {
		t.Error("the senders could not offer ten times the sustainable load")
	}
	began = time.Now()
	f.awaitAcknowledged(db)
	t.Logf("%.0f runs/s are sustainable; %.0f/s were offered (%.1fx); statuses %v; all %d acknowledged were scored %v later",
		sustainable, offered, offered/sustainable, statuses, f.settled.Load(), time.Since(began).Round(time.Second))
}

const smallDiskSize = 1 << 30

// smallDisk mounts a file system in memory, which takes root or sudo. Only CI insists on that.
func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	asRoot := func(args ...string) ([]byte, error) {
		if os.Geteuid() != 0 {
			args = append([]string{"sudo", "-n"}, args...)
		}
		return exec.Command(args[0], args[1:]...).CombinedOutput()
	}
	if os.Geteuid() != 0 && os.Getenv("CI") == "" && !*long {
		t.Skip("needs root, to mount a small file system")
	}
	if out, err := asRoot("mount", "-t", "tmpfs", "-o", fmt.Sprintf("size=%d,uid=%d", smallDiskSize, os.Getuid()), "tmpfs", dir); err != nil {
		if os.Getenv("CI") == "" {
			t.Skipf("cannot mount a small file system: %v: %s", err, out)
		}
		t.Fatalf("mount: %v: %s", err, out)
	}
	t.Cleanup(func() {
		_, err := asRoot("umount", "-l", dir)
		must(t, err)
	})
	return dir
}

func TestFullDisk(t *testing.T) {
	overlap(t)
	room, length := int64(8<<20), 4*time.Second
	if *long {
		room, length = 124<<20, 45*time.Second
	}
	dir := smallDisk(t)
	judge := startProvider(t, 100*time.Millisecond)
	service := serve(t, "service", judge.config(0.05, 16), nil, "--data-dir", dir)
	service.awaitReady()
	db := connect(t, dir)
	watchMemory(t, service, memoryCapMB)

	// The service itself takes the last of the room, in the middle of its work.
	filler, err := os.Create(filepath.Join(dir, "filler"))
	must(t, err)
	must(t, errors.Join(syscall.Fallocate(int(filler.Fd()), 0, 0, smallDiskSize-room), filler.Close()))
	f := &flood{to: service, runs: 50, size: 20_000}
	var statuses map[int]int
	for round := 0; round < 10 && statuses[http.StatusServiceUnavailable] == 0; round++ {
		statuses, _ = f.run(t, 4, length, 500*time.Millisecond)
	}
	checkRefusals(t, statuses)

	must(t, os.Remove(filler.Name()))
	freed := time.Now()
	deliver(t, whole(int(f.next.Load()), 100, 100), service)
	f.settled.Add(100)
	f.awaitAcknowledged(db)
	t.Logf("statuses %v; all %d acknowledged were scored %v after room was made", statuses, f.settled.Load(), time.Since(freed).Round(time.Second))
}

func TestOutsizedRequests(t *testing.T) {
	overlap(t)
	service := serve(t, "service", rulesConfig, nil, "--data-dir", t.TempDir())
	service.awaitReady()
	watchMemory(t, service, 1024)

	var member bytes.Buffer
	zipped := gzip.NewWriter(&member)
	_, err := zipped.Write(make([]byte, 4<<20))
	must(t, errors.Join(err, zipped.Close()))
	deepJSON := []byte(`{"resourceSpans":[{"resource":{"attributes":[{"key":"k","value":`)
	deepJSON = append(deepJSON, bytes.Repeat([]byte(`{"arrayValue":{"values":[`), 200_000)...)

	for _, c := range []struct {
		name   string
		body   []byte
		header []string
		want   int
	}{
		{"65 MiB", make([]byte, 65<<20), nil, http.StatusRequestEntityTooLarge},
		{"4 GiB, gzipped", bytes.Repeat(member.Bytes(), 1024), []string{"Content-Encoding", "gzip"}, http.StatusRequestEntityTooLarge},
		{"JSON 200,000 deep", deepJSON, []string{"Content-Type", "application/json"}, http.StatusBadRequest},
	} {
		began := time.Now()
		if got := post(t.Context(), service, c.body, c.header...); got != c.want {
			t.Errorf("%s: status %d, want %d", c.name, got, c.want)
		}
		t.Logf("%s: answered in %v", c.name, time.Since(began).Round(time.Millisecond))
	}
	service.awaitReady()
}
