package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/trace"
)

// CollectorRows reads a table's rows, in whichever of the exporter's schemas it has.
type CollectorRows struct {
	table CollectorTable
	// isGenAI judges an attribute's key.
	isGenAI func(key string) bool

	// These are SQL expressions on a row.
	keys    string // the keys of its attributes
	isEvent string // its event name is a GenAI one
	digest  string // tells it from the other rows
	columns string // what scanSpan or scanRecord takes
}

// Rows inspects the table's columns. isGenAI says which attribute keys mark a GenAI span or record.
func (t CollectorTable) Rows(ctx context.Context, isGenAI func(key string) bool) (*CollectorRows, error) {
	types := map[string]string{}
	err := t.each(ctx, `DESCRIBE TABLE {database:Identifier}.{table:Identifier}`, params{}, func(rows driver.Rows) error {
		values := make([]any, len(rows.Columns()))
		for i := range values {
			values[i] = new(string)
		}
		err := rows.Scan(values...)
		types[*values[0].(*string)] = *values[1].(*string)
		return err
	})
	if err != nil {
		return nil, err
	}
	orEmpty := func(column string) string {
		if types[column] == "" {
			return `''`
		}
		return column
	}

	r := &CollectorRows{table: t, isGenAI: isGenAI}
	attrs := "SpanAttributes"
	if t.logs {
		attrs = "LogAttributes"
	}
	eventName := attrs + `['event.name']`
	switch {
	case strings.HasPrefix(types[attrs], "Map("):
		r.keys = `mapKeys(` + attrs + `)`
	case strings.HasPrefix(types[attrs], "JSON"):
		r.keys, eventName = `JSONAllPaths(`+attrs+`)`, `ifNull(toString(`+attrs+".`event.name`), '')"
		if types[attrs+"Keys"] != "" {
			r.keys = attrs + "Keys"
		}
	default:
		return nil, fmt.Errorf("it has no %s column of type Map or JSON, as the ClickHouse exporter makes", attrs)
	}

	if t.logs {
		r.isEvent = `startsWith(` + orEmpty("EventName") + `, 'gen_ai.') OR startsWith(` + eventName + `, 'gen_ai.')`
		r.digest = `cityHash64(TraceId, SpanId, Timestamp, Body, ` + orEmpty("EventName") + `, toJSONString(LogAttributes))`
		r.columns = `lower(SpanId), Timestamp, ` + orEmpty("EventName") + `, Body, toJSONString(LogAttributes)`
		return r, nil
	}
	r.isEvent = `false`
	r.digest = `cityHash64(TraceId, SpanId, Timestamp, Duration)`
	r.columns = `lower(SpanId), lower(ParentSpanId), SpanName, Timestamp, toInt64(Duration), toString(StatusCode), StatusMessage,
		toJSONString(SpanAttributes), toJSONString(ResourceAttributes), ` + orEmpty("ScopeName") + `, toString(` + orEmpty("SpanKind") + `),
		Events.Timestamp, Events.Name, arrayMap(a -> toJSONString(a), Events.Attributes)`
	return r, nil
}

// Listed is one trace's rows within some minutes. Of log records, only GenAI ones are listed or read.
type Listed struct {
	TraceID string // as the table spells it
	GenAI   bool
	Digests []uint64
}

const (
	inMinutes = collectorRange + ` AND ` + collectorMinute + ` IN {minutes:Array(Int64)}`
	soundID   = `match(TraceId, '^[0-9a-fA-F]{32}$') AND TraceId != '00000000000000000000000000000000'`
)

// List returns the traces that have rows in the minutes, which must be in order. For spans it reads
// ids, times and attribute keys, and no values.
func (r *CollectorRows) List(ctx context.Context, minutes []Minute) ([]Listed, error) {
	numbers := make([]int64, len(minutes))
	for i, m := range minutes {
		numbers[i] = int64(m)
	}
	p := params{"from": minutes[0].nanos(), "to": (minutes[len(minutes)-1] + 1).nanos(), "minutes": numbers}

	keys := []string{}
	err := r.table.each(ctx, `SELECT DISTINCT toString(arrayJoin(`+r.keys+`))`+collectorFrom+`WHERE `+inMinutes, p, func(rows driver.Rows) error {
		var key string
		err := rows.Scan(&key)
		if r.isGenAI(key) {
			keys = append(keys, key)
		}
		return err
	})
	if err != nil {
		return nil, err
	}

	p["keys"] = keys
	genAI := `(arrayExists(k -> k IN {keys:Array(String)}, ` + r.keys + `) OR ` + r.isEvent + `)`
	where := inMinutes + ` AND ` + soundID
	if r.table.logs {
		where += ` AND ` + genAI
	}
	var listed []Listed
	query := `SELECT toString(TraceId), toBool(max(` + genAI + `)), groupArray(` + r.digest + `)` + collectorFrom + `WHERE ` + where + ` GROUP BY TraceId`
	err = r.table.each(ctx, query, p, func(rows driver.Rows) error {
		var l Listed
		err := rows.Scan(&l.TraceID, &l.GenAI, &l.Digests)
		listed = append(listed, l)
		return err
	})
	return listed, err
}

// RowQuery chooses the rows of some traces from From up to, but not in, To.
type RowQuery struct {
	From, To Minute
	TraceIDs []string
	// Only, if it has any, and Except narrow the rows by their digests.
	Only, Except []uint64
}

// CollectorRow is a span or a log record.
type CollectorRow struct {
	TraceID string // as the table spells it
	Digest  uint64
	Size    int // about how many bytes it has
	Span    *trace.RawSpan
	Record  *trace.Record
}

// Read calls visit for each chosen row, in no order.
func (r *CollectorRows) Read(ctx context.Context, q RowQuery, visit func(CollectorRow) error) error {
	query := `SELECT toString(TraceId), ` + r.digest + ` AS digest, ` + r.columns + collectorFrom + `
		WHERE ` + collectorRange + ` AND TraceId IN {ids:Array(String)} AND digest NOT IN {except:Array(UInt64)}`
	if len(q.Only) > 0 {
		query += ` AND digest IN {only:Array(UInt64)}`
	}
	p := params{"from": q.From.nanos(), "to": q.To.nanos(), "ids": q.TraceIDs, "only": append([]uint64{}, q.Only...), "except": append([]uint64{}, q.Except...)}
	scan := scanSpan
	if r.table.logs {
		scan = scanRecord
	}
	return r.table.each(ctx, query, p, func(rows driver.Rows) error {
		row, err := scan(rows)
		if err != nil {
			return err
		}
		return visit(row)
	})
}

func scanSpan(rows driver.Rows) (CollectorRow, error) {
	var (
		row                           CollectorRow
		s                             trace.RawSpan
		duration                      int64
		kind, status, attrs, resource string
		eventTimes                    []time.Time
		eventNames, eventAttrs        []string
	)
	if err := rows.Scan(&row.TraceID, &row.Digest, &s.SpanID, &s.ParentID, &s.Name, &s.Start, &duration, &status, &s.StatusMessage,
		&attrs, &resource, &s.Scope, &kind, &eventTimes, &eventNames, &eventAttrs); err != nil {
		return row, err
	}
	if strings.Trim(s.ParentID, "0\x00") == "" {
		s.ParentID = ""
	}
	s.Parent, s.End = trace.PlaceByKind(kind), s.Start.Add(time.Duration(duration))
	s.Failed = slices.Contains([]string{"Error", "STATUS_CODE_ERROR"}, status)
	s.Attrs, s.Resource = flatten(nil, "", attrs), flatten(nil, "", resource)
	row.Span, row.Size = &s, len(attrs)+len(resource)
	for i := range min(len(eventTimes), len(eventNames), len(eventAttrs)) {
		s.Events = append(s.Events, trace.Record{SpanID: s.SpanID, Time: eventTimes[i], Name: eventNames[i], Attrs: flatten(nil, "", eventAttrs[i])})
		row.Size += len(eventAttrs[i])
	}
	return row, nil
}

func scanRecord(rows driver.Rows) (CollectorRow, error) {
	var (
		row   CollectorRow
		r     trace.Record
		attrs string
	)
	err := rows.Scan(&row.TraceID, &row.Digest, &r.SpanID, &r.Time, &r.Name, &r.Body, &attrs)
	r.Attrs = flatten(nil, "", attrs)
	r.Name = cmp.Or(r.Name, r.Attrs.Get("event.name"))
	row.Record, row.Size = &r, len(r.Body)+len(attrs)
	return row, err
}

// flatten appends the members of a JSON object as attributes. A JSON column has cut keys at their
// dots into nested objects, and repeats a key that has both a value and members.
func flatten(attrs trace.Attrs, prefix, object string) trace.Attrs {
	gjson.Parse(object).ForEach(func(key, value gjson.Result) bool {
		text := value.Raw
		switch {
		case value.IsObject():
			attrs = flatten(attrs, prefix+key.Str+".", value.Raw)
			return true
		case value.IsArray(): // respelled, since the server escapes more than the exporter does
			if plain, err := jsontext.AppendFormat(nil, text, jsontext.AllowDuplicateNames(true)); err == nil {
				text = string(plain)
			}
		case value.Type == gjson.String || value.Type == gjson.Null:
			text = value.Str
		}
		attrs = append(attrs, trace.Attr{Key: prefix + key.Str, Value: text})
		return true
	})
	return attrs
}
