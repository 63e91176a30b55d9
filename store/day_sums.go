package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/zeebo/xxh3"

	"github.com/tracegrade/tracegrade/trace"
)

// daySums describes a table that keeps the sums of another, for each day of arrivals and hour of trace time.
//
// A day's sums carry a hash of the files that they were made from, and are read only while the day has
// those very files. So no write, deletion or crash can make them stale: its day is read from the source
// until it is summed again.
type daySums struct {
	table, source string
	where         string // chooses the source's rows
	with          string // defines names that keys and sums use, beside the source's columns
	lookup        lookup
	keys          []string // columns or names, beside the hour
	sums          []namedSum
}

// lookup is a key that is read from `traces`, and so only when a query names it. It must never change for a
// row of the source. In its expression, %s stands for a condition that narrows the traces to read.
type lookup struct{ name, of string }

// namedSum is an aggregate over the source's rows, and the column that keeps it.
type namedSum struct{ name, of string }

// only leaves out the other sums. The server would plan each, at a cost that rivals that of reading.
func (d daySums) only(names ...string) daySums {
	d.sums = slices.DeleteFunc(slices.Clone(d.sums), func(sum namedSum) bool { return !slices.Contains(names, sum.name) })
	return d
}

// ofRows selects the sums of the source's rows by some keys. from follows the source's name.
// span is a condition on `start` and `_partition_id` alone, which a row meets if its trace does.
func (d daySums) ofRows(keys, from, where, span string) string {
	with := d.with
	if d.lookup.name != "" && strings.Contains(keys+where, d.lookup.name) {
		with += `, ` + fmt.Sprintf(d.lookup.of, span) + ` AS ` + d.lookup.name
	}
	for _, sum := range d.sums {
		keys += `, ` + sum.of + ` AS ` + sum.name
	}
	return `WITH ` + with + ` SELECT ` + keys + ` FROM ` + d.source + from + ` WHERE ` + d.where + ` AND ` + where + ` AND ` + span + ` GROUP BY ALL`
}

// ofKept is ofRows for the sums that are kept. Several may share their keys.
func (d daySums) ofKept(keys, where string, kept keptSums) string {
	used := slices.DeleteFunc(slices.Clone(d.keys), func(key string) bool { return !strings.Contains(keys+where, key) })
	columns := strings.Join(slices.Concat(used, d.names()), ", ")
	return `SELECT ` + keys + `, ` + strings.Join(d.names(), ", ") + `
		FROM (SELECT hour AS start, ` + columns + ` FROM ` + d.table + ` FINAL ARRAY JOIN hour, ` + columns + ` WHERE day IN ` + kept.dayList() + `)
		WHERE ` + kept.hours.condition() + ` AND ` + where
}

func (d daySums) names() (names []string) {
	for _, sum := range d.sums {
		names = append(names, sum.name)
	}
	return names
}

// all is a subquery with the keys and sums of the rows of kept's period that meet a condition. The caller adds them up.
// keys and where may use d's keys, and `start` as far as whole hours go.
func (d daySums) all(keys, where string, kept keptSums, values params) string {
	var parts []string
	if len(kept.days) > 0 { // it goes first, since the first query's WITH reaches all the others
		parts = append(parts, d.ofKept(keys, where, kept))
	}
	for _, rest := range kept.rest(values) {
		parts = append(parts, d.ofRows(keys, ` FINAL`, where, rest))
	}
	return unionOf(parts...)
}

func unionOf(queries ...string) string { return `((` + strings.Join(queries, `) UNION ALL (`) + `))` }

// keptSums is the part of a period that is read from a daySums table: the whole hours of some days.
type keptSums struct {
	period trace.Period
	days   []summedDay
	hours  seconds
}

// summedDay is a partition of the source, with a hash of its files.
type summedDay struct {
	id      string
	content uint64
}

func (k keptSums) dayList() string {
	ids := make([]string, len(k.days))
	for i, day := range k.days {
		ids[i] = `'` + day.id + `'` // the server's digits for a date
	}
	return `[` + strings.Join(ids, ",") + `]`
}

// covers is the condition on the source's rows that k stands for.
func (k keptSums) covers() string {
	return `_partition_id IN ` + k.dayList() + ` AND ` + k.hours.condition()
}

// rest returns conditions that together choose the period's other rows. Joined by OR, they would use no index.
func (k keptSums) rest(values params) []string {
	inPeriod := startsIn(k.period, values)
	if len(k.days) == 0 {
		return []string{inPeriod}
	}
	rest := []string{inPeriod + ` AND _partition_id NOT IN ` + k.dayList()}
	if hours := k.hours.period(); !hours.Since.Equal(k.period.Since) || !hours.Until.Equal(k.period.Until) {
		rest = append(rest, inPeriod+` AND _partition_id IN `+k.dayList()+` AND NOT `+k.hours.condition())
	}
	return rest
}

// kept finds what can be read from d of a period that is cut into steps.
func (s *Store) kept(ctx context.Context, d daySums, p trace.Period, step time.Duration) (keptSums, error) {
	whole, ok := wholeSteps(p, time.Hour)
	kept := keptSums{period: p, hours: whole}
	if !ok || step%time.Hour != 0 {
		return kept, nil
	}
	summed, err := s.summedDays(ctx, d, `arrayExists(start -> `+kept.hours.condition()+`, hour)`)
	if err != nil || len(summed) == 0 {
		return kept, err
	}
	current, err := s.currentDays(ctx, d)
	kept.days = slices.DeleteFunc(summed, func(day summedDay) bool { return !slices.Contains(current, day) })
	return kept, err
}

func summedDayFields(day *summedDay) []any { return []any{&day.id, &day.content} }

// summedDays returns the days of d's table that meet a condition, as they were when they were summed.
func (s *Store) summedDays(ctx context.Context, d daySums, where string) ([]summedDay, error) {
	return collect(ctx, s, `SELECT day, content FROM `+d.table+` FINAL WHERE `+where, nil, summedDayFields)
}

// currentDays returns the days of d's source, the latest first. Parts' names would not do for the hash, since
// a deletion anywhere renames every part. It covers d too, so that changing a sum retires those that are kept.
// A user who may not read system.parts gets no days, and so reads everything from the source.
func (s *Store) currentDays(ctx context.Context, d daySums) ([]summedDay, error) {
	days, err := collect(ctx, s, `SELECT partition_id, sum(cityHash64(hash_of_all_files, {definition:UInt64})) FROM system.parts
		WHERE database = currentDatabase() AND table = {source:String} AND active AND rows > 0 GROUP BY partition_id ORDER BY partition_id DESC`,
		params{"source": d.source, "definition": xxh3.HashString(fmt.Sprint(d))}, summedDayFields)
	return days, unlessDenied(err)
}

// unlessDenied forgives a lack of rights, for work that only makes reading faster.
func unlessDenied(err error) error {
	const accessDenied = 497
	if e, ok := errors.AsType[*clickhouse.Exception](err); ok && e.Code == accessDenied {
		return nil
	}
	return err
}
