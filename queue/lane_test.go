package queue

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/trace"
)

func jobs(n int) []Job {
	all := make([]Job, n)
	for i := range all {
		all[i] = Job{Scorers: []string{"s"}, Refs: []trace.Ref{{TraceID: strconv.Itoa(i), Arrived: time.UnixMicro(int64(i)).UTC()}}}
	}
	return all
}

func publish(t *testing.T, q *Queue, lane string, n int) {
	t.Helper()
	unsent := jobs(n)
	eventually(t, "a publish", func() bool {
		unsent, _ = q.Publish(t.Context(), lane, unsent...)
		return len(unsent) == 0
	})
}

func fetch(t *testing.T, q *Queue, lane string, limit int) []Delivery {
	t.Helper()
	got, err := q.Lane(lane).Fetch(patient(t), limit)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func awaitDepth(t *testing.T, q *Queue, lane string, want int) (backlog Backlog) {
	t.Helper()
	eventually(t, "a depth of "+strconv.Itoa(want), func() bool {
		var err error
		backlog, err = q.Depth(t.Context(), lane)
		return err == nil && backlog.Jobs == want
	})
	return backlog
}

func TestLaneDeliversInOrderAndOnlyWhatIsAsked(t *testing.T) {
	q := open(t, Options{Dir: t.TempDir()})
	const lane = "model-GPT 4.1/杭州*"
	publish(t, q, lane, 600)
	awaitDepth(t, q, "model-gpt 4.1/杭州*", 0)
	first := awaitDepth(t, q, lane, 600)

	var got []Job
	for len(got) < 600 {
		batch := fetch(t, q, lane, 250)
		if len(batch) > 250 {
			t.Fatalf("got %d jobs for 250", len(batch))
		}
		if b := awaitDepth(t, q, lane, 600-len(got)); b.Oldest.After(first.Oldest) != (len(got) > 0) {
			t.Errorf("after %d jobs the oldest is of %v; at first it was of %v", len(got), b.Oldest, first.Oldest)
		}
		for _, d := range batch {
			got = append(got, d.Job)
			d.Ack()
		}
	}
	if diff := cmp.Diff(jobs(600), got); diff != "" {
		t.Error(diff)
	}
	if b := awaitDepth(t, q, lane, 0); !b.Oldest.IsZero() {
		t.Errorf("an empty lane's oldest job is of %v", b.Oldest)
	}
}

func TestFullLaneEvictsNothing(t *testing.T) {
	q := open(t, Options{Dir: t.TempDir(), MaxJobs: 3})
	unsent, err := q.Publish(t.Context(), "rules", jobs(300)...)
	if !errors.Is(err, ErrFull) || !cmp.Equal(unsent, jobs(300)[3:]) {
		t.Fatalf("Publish left %d jobs: %v", len(unsent), err)
	}
	if got := fetch(t, q, "rules", 1); !cmp.Equal(got[0].Job, jobs(1)[0]) {
		t.Errorf("the first job is %v", got[0].Job)
	}
	if _, err := q.Publish(t.Context(), "other", Job{Refs: make([]trace.Ref, MaxRefs+1)}); err == nil {
		t.Error("an oversized job was taken")
	}
}

func TestPostponedJobsHoldUpNothing(t *testing.T) {
	q := open(t, Options{Dir: t.TempDir()})
	publish(t, q, "slow", 1501)
	for n := 0; n < 1500; {
		for _, d := range fetch(t, q, "slow", 1500-n) {
			d.Retry(time.Hour)
			n++
		}
	}
	fetch(t, q, "slow", 10)[0].Retry(0)
	if d := fetch(t, q, "slow", 10)[0]; d.Attempt != 2 || d.Job.Refs[0].TraceID != "1500" {
		t.Errorf("got %v at attempt %d", d.Job, d.Attempt)
	}
}

func TestJobStaysWithItsWorkerUntilItDies(t *testing.T) {
	o := startOutside(t)
	first, second := o.open(), o.open()
	publish(t, first, "slow", 1)
	fetch(t, first, "slow", 1)

	ctx, cancel := context.WithTimeout(t.Context(), first.ticks(ackTicks*3/2))
	defer cancel()
	if got, err := second.Lane("slow").Fetch(ctx, 1); err == nil {
		t.Fatalf("a job in hand was delivered again: %v", got[0].Job)
	}
	first.crash()
	if d := fetch(t, second, "slow", 1)[0]; d.Attempt < 2 {
		t.Errorf("attempt %d", d.Attempt)
	}
}

func TestWaitingWorkerSurvivesAWipe(t *testing.T) {
	o := startOutside(t)
	publisher, worker := o.open(), o.open()
	publish(t, publisher, "rules", 1)
	fetch(t, worker, "rules", 1)[0].Ack()
	awaitDepth(t, publisher, "rules", 0)
	got := make(chan []Delivery)
	go func() {
		batch, _ := worker.Lane("rules").Fetch(patient(t), 1)
		got <- batch
	}()
	o.wipe()
	publish(t, publisher, "rules", 1)
	if len(<-got) != 1 {
		t.Error("no job came")
	}
}
