package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// ErrNoTable means that a Collector has not made its table, or its database, yet.
var ErrNoTable = errors.New("no such table")

// Collector reads the database of an OpenTelemetry Collector's ClickHouse exporter. It only selects,
// and changes no setting, so a user with `readonly = 1` will do. Give it no context with a deadline,
// which the driver would send as a setting.
type Collector struct {
	server   *Store
	host     string
	database string
}

// OpenCollector prepares to read the given database, or else the DSN's. With no DSN it reads from
// the store's own server. It makes no call.
func (s *Store) OpenCollector(dsn, database string) (*Collector, error) {
	options, host := *s.options, ""
	options.Settings = nil
	if dsn != "" {
		parsed, err := parseDSN(dsn)
		if err != nil {
			return nil, err
		}
		options = *parsed
		host, _, _ = net.SplitHostPort(options.Addr[0])
	}
	database = cmp.Or(database, options.Auth.Database, "default")
	options.Auth.Database = ""
	options.MaxOpenConns, options.MaxIdleConns = 1, 1 // so that a poll's queries all see one replica
	conn, err := clickhouse.Open(&options)
	if err != nil {
		return nil, err
	}
	return &Collector{server: &Store{conn: conn}, host: host, database: database}, nil
}

// Close ends the connection.
func (c *Collector) Close() error { return c.server.Close() }

// CollectorTable is otel_traces or otel_logs.
type CollectorTable struct {
	*Collector
	name string
	logs bool
}

// Table names the Collector's table of spans or of log records.
func (c *Collector) Table(name string, logs bool) CollectorTable {
	return CollectorTable{c, name, logs}
}

// String tells this table from any other that the store may have read.
func (t CollectorTable) String() string {
	return strings.TrimPrefix(t.host+"/"+t.database+"."+t.name, "/")
}

// A Day is a partition of the table, in days since 1970. A Minute counts from 1970 too.
type (
	Day    uint16
	Minute int64
)

// MinuteOf returns the minute that holds t.
func MinuteOf(t time.Time) Minute { return Minute(t.Unix() / 60) }

func (m Minute) nanos() int64 {
	const last = Minute(math.MaxInt64 / time.Minute)
	return int64(min(max(m, 0), last)) * int64(time.Minute)
}

const (
	collectorFrom   = ` FROM {database:Identifier}.{table:Identifier} `
	collectorMinute = `intDiv(toUnixTimestamp64Nano(Timestamp), 60000000000)`
	collectorSince  = `Timestamp >= fromUnixTimestamp64Nano({from:Int64})`
	collectorRange  = collectorSince + ` AND Timestamp < fromUnixTimestamp64Nano({to:Int64})`

	// The server answers this from the metadata of parts, since it groups by the partition key.
	countDays    = `SELECT toUInt16(day), toInt64(-1), n FROM (SELECT toDate(Timestamp) AS day, count() AS n` + collectorFrom + `GROUP BY day)`
	countMinutes = `SELECT toUInt16(toDate(min(Timestamp))), greatest(` + collectorMinute + `, 0) AS minute, count()` + collectorFrom + `WHERE %s GROUP BY minute`
)

// RowCounts says how many rows a table has, by the time stamps that their senders gave them.
type RowCounts struct {
	Days    Tally[Day]
	Minutes map[Day]Tally[Minute]
}

// CountDays counts every day's rows without reading any.
func (t CollectorTable) CountDays(ctx context.Context) (RowCounts, error) {
	return t.count(ctx, countDays, params{})
}

// CountSince is CountDays with, at the same moment, the count of each minute from the given one on.
func (t CollectorTable) CountSince(ctx context.Context, from Minute) (RowCounts, error) {
	return t.count(ctx, countDays+` UNION ALL `+fmt.Sprintf(countMinutes, collectorSince), params{"from": from.nanos()})
}

// CountMinutes counts each minute of a day. It reads that day's time stamps.
func (t CollectorTable) CountMinutes(ctx context.Context, day Day) (Tally[Minute], error) {
	counts, err := t.count(ctx, fmt.Sprintf(countMinutes, `toDate(Timestamp) = toDate({day:UInt16})`), params{"day": uint16(day)})
	return counts.Minutes[day], err
}

func (t CollectorTable) count(ctx context.Context, query string, p params) (RowCounts, error) {
	counts := RowCounts{Tally[Day]{}, map[Day]Tally[Minute]{}}
	err := t.each(ctx, query, p, func(rows driver.Rows) error {
		var (
			day    uint16
			minute int64
			n      uint64
		)
		if err := rows.Scan(&day, &minute, &n); err != nil {
			return err
		}
		if minute < 0 {
			counts.Days[Day(day)] = n
			return nil
		}
		if counts.Minutes[Day(day)] == nil {
			counts.Minutes[Day(day)] = Tally[Minute]{}
		}
		counts.Minutes[Day(day)][Minute(minute)] = n
		return nil
	})
	return counts, err
}

// collectorTimeout ends a query to a server that has stopped answering.
const collectorTimeout = 10 * time.Minute

func (t CollectorTable) each(ctx context.Context, query string, p params, scan func(driver.Rows) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(collectorTimeout, cancel).Stop()

	p["database"], p["table"] = t.database, t.name
	err := t.server.each(ctx, query, p, scan)
	const unknownTable, unknownDatabase = 60, 81
	if e, ok := errors.AsType[*clickhouse.Exception](err); ok && slices.Contains([]int32{unknownTable, unknownDatabase}, e.Code) {
		return ErrNoTable
	}
	return err
}
