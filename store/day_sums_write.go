package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// SumInterval is how often SumQuietDays should be called.
const SumInterval = 30 * time.Second

// maxSumsADay keeps a day's row to about 15 MB. A day with more gets a row with none, and is read from its source.
const maxSumsADay = 100_000

// DaySummer keeps the sums of past days up to date. The zero value, with a Store, is ready.
// Several may run at once.
type DaySummer struct {
	Store *Store
	seen  map[string][]summedDay // at the last call, by table
}

// SumQuietDays sums the days whose files have changed, but not since the last call. So a day on which
// traces keep arriving costs nothing. It drops the sums that were outdated at the last call.
func (m *DaySummer) SumQuietDays(ctx context.Context) error {
	if m.seen == nil {
		m.seen = map[string][]summedDay{}
	}
	for _, d := range []daySums{scoreSums, runSums} {
		if err := m.sumQuietDays(ctx, d); err != nil {
			return fmt.Errorf("sum up %s: %w", d.source, err)
		}
	}
	return nil
}

func (m *DaySummer) sumQuietDays(ctx context.Context, d daySums) error {
	s := m.Store
	hashed, err := s.Now(ctx)
	if err != nil {
		return err
	}
	days, err := s.currentDays(ctx, d)
	if err != nil {
		return err
	}
	summed, err := s.summedDays(ctx, d, `true`)
	if err != nil {
		return err
	}
	// Outdated sums may name the agent or model of a deleted trace. They get one interval's grace, in which
	// a reader that has just found them current can finish.
	seen, hasLooked := m.seen[d.table]
	for _, old := range summed {
		if hasLooked && !slices.Contains(seen, old) && !slices.Contains(days, old) {
			if err := s.dropSums(ctx, d, old); err != nil {
				return err
			}
		}
	}
	m.seen[d.table] = days

	for _, day := range days {
		if slices.Contains(seen, day) && !slices.Contains(summed, day) {
			if err := s.sumDay(ctx, d, day, hashed); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) dropSums(ctx context.Context, d daySums, day summedDay) error {
	return s.exec(ctx, `ALTER TABLE `+d.table+` DROP PARTITION {day:String}`, params{"day": day.id})
}

func (s *Store) sumDay(ctx context.Context, d daySums, day summedDay, hashed time.Time) error {
	columns := strings.Join(slices.Concat([]string{"hour"}, d.keys, d.names()), ", ")
	sums := d.ofRows(`toStartOfHour(start) AS hour, `+strings.Join(d.keys, ", "), ` FINAL`, `true`, `_partition_id = {day:String}`)
	err := s.exec(ctx, `
		INSERT INTO `+d.table+` (day, content, hashed, `+columns+`)
		WITH count() > {most:UInt32} AS too_many
		SELECT {day:String}, {content:UInt64}, {hashed:DateTime64(6)}, * APPLY (x -> if(too_many, [], groupArray(x)))
		FROM (`+sums+` LIMIT {most:UInt32} + 1)`,
		params{"day": day.id, "content": day.content, "hashed": hashed, "most": maxSumsADay})
	if err != nil {
		return err
	}
	// Rows that came meanwhile may be in the sums, and deleting them could bring the day's hash back.
	days, err := s.currentDays(ctx, d)
	if err != nil || slices.Contains(days, day) {
		return err
	}
	return s.dropSums(ctx, d, day)
}
