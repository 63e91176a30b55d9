package queue

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/internal/daytest"
	"github.com/tracegrade/tracegrade/trace/price"
)

func tokens(n int64) price.Spend { return price.Spend{Tokens: n} }

func seeded(n int64) Seed {
	return func(context.Context, string, time.Time) (price.Spend, error) { return tokens(n), nil }
}

// reserve tries until the ledger gives an answer, under a cap of 100 tokens.
func reserve(t *testing.T, l *Ledger, n int64) (settle func(price.Spend), err error) {
	t.Helper()
	eventually(t, "the ledger's answer", func() bool {
		settle, err = l.Reserve(patient(t), "default", tokens(n), tokens(100))
		return err == nil || errors.Is(err, price.ErrOverBudget)
	})
	return settle, err
}

func wantRoom(t *testing.T, l *Ledger, n int64) {
	t.Helper()
	if _, err := reserve(t, l, n+1); err == nil {
		t.Fatalf("there is room for more than %d", n)
	}
	settle, err := reserve(t, l, n)
	if err != nil {
		t.Fatalf("there is no room for %d", n)
	}
	settle(tokens(0))
}

func TestFleetSpendsUpToTheCapAndNoMore(t *testing.T) {
	o := startOutside(t)
	daytest.KeepToOneDay(t)
	var calls atomic.Int64
	var group sync.WaitGroup
	for range 3 {
		l := o.openSteady().Ledger(seeded(1000))
		for range 20 {
			group.Go(func() {
				for {
					settle, err := l.Reserve(patient(t), "default", tokens(10), tokens(4000))
					if err != nil {
						if !errors.Is(err, price.ErrOverBudget) {
							t.Error(err)
						}
						return
					}
					calls.Add(1)
					settle(tokens(2))
				}
			})
		}
	}
	group.Wait()
	// The last call is the one that finds 3,990 spent.
	if got, want := calls.Load(), int64(2990/2+1); got != want {
		t.Errorf("%d calls, want %d", got, want)
	}
}

func TestDeadProcessesReservationsCountAsSpent(t *testing.T) {
	o := startOutside(t)
	daytest.KeepToOneDay(t)
	doomed := o.open()
	if _, err := reserve(t, doomed.Ledger(seeded(10)), 60); err != nil {
		t.Fatal(err)
	}
	doomed.crash()
	wantRoom(t, o.open().Ledger(seeded(0)), 30)
}

func TestEmbeddedLedgerOutlivesACrashAndJobsDoNot(t *testing.T) {
	daytest.KeepToOneDay(t)
	dir := t.TempDir()
	q := open(t, Options{Dir: dir})
	publish(t, q, "rules", 1)
	lock(t, q)
	if _, err := reserve(t, q.Ledger(seeded(10)), 60); err != nil {
		t.Fatal(err)
	}
	q.crash()
	q.Close()

	q = open(t, Options{Dir: dir, tick: time.Hour}) // so that waiting for any timer fails the test
	wantRoom(t, q.Ledger(seeded(0)), 30)
	awaitDepth(t, q, "rules", 0)
	lock(t, q)
}

func TestLedgerSurvivesAWipe(t *testing.T) {
	o := startOutside(t)
	daytest.KeepToOneDay(t)
	l := o.openSteady().Ledger(seeded(10))
	settle, _ := reserve(t, l, 50)
	settle(tokens(40))
	wantRoom(t, l, 50)
	o.wipe()
	wantRoom(t, l, 50)
}

func TestNothingIsReservedWithoutTheSeed(t *testing.T) {
	down := errors.New("down")
	l := open(t, Options{Dir: t.TempDir()}).Ledger(func(context.Context, string, time.Time) (price.Spend, error) {
		return price.Spend{}, down
	})
	if _, err := l.Reserve(t.Context(), "default", tokens(1), tokens(100)); !errors.Is(err, down) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkLedger(b *testing.B) {
	q, err := Open(b.Context(), Options{Dir: b.TempDir()})
	if err != nil {
		b.Fatal(err)
	}
	defer q.Close()
	l := q.Ledger(seeded(0))
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			settle, err := l.Reserve(b.Context(), "default", tokens(10), tokens(1<<60))
			if err != nil {
				b.Error(err)
				return
			}
			settle(tokens(1))
		}
	})
}
