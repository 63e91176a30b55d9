package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/tracegrade/tracegrade/trace"
)

// daySums describes a table that keeps the sums of another, for each day of arrivals and hour of trace time.
//
// A day's sums carry a hash of the files that they were made from, and are read only while the day has
// those very files. So no write, deletion or crash can make them stale: its day is read from the source
// until it is summed again.
type daySums struct {
	table, source string
	where         string   // chooses the source's rows
	with          string   // defines names that keys and sums use, beside the source's columns
	keys          []string // columns or names, beside the hour
	sums          []namedSum
}

// namedSum is an aggregate over the source's rows, and the column that keeps it.
type namedSum struct{ name, of string }

// ofRows selects the sums of the source's rows by some keys. from follows the source's name.
func (d daySums) ofRows(keys, from, where string) string {
	for _, sum := range d.sums {
		keys += `, ` + sum.of + ` AS ` + sum.name
	}
	return `WITH ` + d.with + ` SELECT ` + keys + ` FROM ` + d.source + from + ` WHERE ` + d.where + ` AND ` + where + ` GROUP BY ALL`
}

// ofKept is ofRows for the sums that are kept. Several may share their keys.
func (d daySums) ofKept(keys, where string, kept keptSums) string {
	columns := strings.Join(slices.Concat(d.keys, d.names()), ", ")
	return `SELECT ` + keys + `, ` + strings.Join(d.names(), ", ") + `
		FROM (SELECT hour AS start, ` + columns + ` FROM ` + d.table + ` FINAL ARRAY JOIN hour, ` + columns + ` WHERE day IN ` + kept.dayList() + `)
		WHERE ` + kept.inHours() + ` AND ` + where
}

func (d daySums) names() (names []string) {
	for _, sum := range d.sums {
		names = append(names, sum.name)
	}
	return names
}

// all is a subquery with the keys and sums of all the rows that meet a condition, which the caller adds up.
// keys and where may use d's keys, and `start` as far as whole hours go.
func (d daySums) all(keys, where string, kept keptSums) string {
	var parts []string
	if len(kept.days) > 0 { // it goes first, since the first query's WITH reaches all the others
		parts = append(parts, d.ofKept(keys, where, kept))
	}
	for _, rest := range kept.rest() {
		parts = append(parts, d.ofRows(keys, ` FINAL`, where+` AND `+rest))
	}
	return unionOf(parts...)
}

func unionOf(queries ...string) string { return `((` + strings.Join(queries, `) UNION ALL (`) + `))` }

// keptSums is the part of a period that is read from a daySums table: the whole hours of some days.
// The zero value is no part of it.
type keptSums struct {
	days  []summedDay
	hours trace.Period
	ends  bool // the period is longer than its whole hours
}

// summedDay is a partition of the source, with a hash of its files.
type summedDay struct {
	id      string
	content uint64
}

// wholeHours returns those of a period, and whether it has any.
func wholeHours(p trace.Period) (whole trace.Period, ok bool) {
	whole = trace.Period{Since: p.Since.Add(time.Hour - 1).Truncate(time.Hour), Until: p.Until.Truncate(time.Hour)}
	return whole, time.Since(whole.Since) >= time.Hour && (p.Until.IsZero() || whole.Since.Before(whole.Until))
}

func (k keptSums) dayList() string {
	ids := make([]string, len(k.days))
	for i, day := range k.days {
		ids[i] = `'` + day.id + `'` // the server's digits for a date
	}
	return `[` + strings.Join(ids, ",") + `]`
}

func (k keptSums) inHours() string {
	where := fmt.Sprintf(`start >= toDateTime(%d, 'UTC')`, max(0, min(k.hours.Since.Unix(), maxUnix)))
	return `(` + where + andIf(!k.hours.Until.IsZero(), fmt.Sprintf(`start < toDateTime(%d, 'UTC')`, max(0, min(k.hours.Until.Unix(), maxUnix)))) + `)`
}

// covers is the condition on the source's rows that k stands for.
func (k keptSums) covers() string { return `_partition_id IN ` + k.dayList() + ` AND ` + k.inHours() }

// rest returns conditions that together choose all the other rows. Joined by OR, they would use no index.
func (k keptSums) rest() []string {
	if len(k.days) == 0 {
		return []string{`true`}
	}
	rest := []string{`_partition_id NOT IN ` + k.dayList()}
	if k.ends {
		rest = append(rest, `_partition_id IN `+k.dayList()+` AND NOT `+k.inHours())
	}
	return rest
}

// contents selects the source's days, each with its hash. A part's name would not do, since a deletion
// anywhere renames every part. The hash covers d too, so that changing a sum retires those that are kept.
func (d daySums) contents(values params) string {
	values["source"], values["definition"] = d.source, d.ofRows(strings.Join(d.keys, ", "), ``, ``)
	return `SELECT partition_id, sum(cityHash64(hash_of_all_files, {definition:String})) FROM system.parts
		WHERE database = currentDatabase() AND table = {source:String} AND active AND rows > 0 GROUP BY partition_id`
}

// kept finds what can be read from d of a period that is cut into steps.
func (s *Store) kept(ctx context.Context, d daySums, p trace.Period, step time.Duration) (keptSums, error) {
	whole, ok := wholeHours(p)
	if !ok || step%time.Hour != 0 {
		return keptSums{}, nil
	}
	kept, values := keptSums{hours: whole, ends: !whole.Since.Equal(p.Since) || !whole.Until.Equal(p.Until)}, params{}
	var err error
	kept.days, err = s.summedDays(ctx, `SELECT day, content FROM `+d.table+` FINAL
		WHERE (day, content) IN (`+d.contents(values)+`) AND arrayExists(start -> `+kept.inHours()+`, hour) ORDER BY day`, values)
	return kept, err
}

// summedDays gives a user who may not read system.parts no days, so that all is read from the sources.
func (s *Store) summedDays(ctx context.Context, query string, values params) ([]summedDay, error) {
	const accessDenied = 497
	days, err := collect(ctx, s, query, values, func(day *summedDay) []any { return []any{&day.id, &day.content} })
	if e, ok := errors.AsType[*clickhouse.Exception](err); ok && e.Code == accessDenied {
		return nil, nil
	}
	return days, err
}
