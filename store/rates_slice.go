package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// startsIn returns the condition on a table's `start`, in the whole seconds that `scores` keeps.
func startsIn(p trace.Period, values params) string {
	where := `true`
	if p.Since.Unix() > 0 {
		where += ` AND start >= toDateTime({since:UInt32}, 'UTC')`
		values["since"] = min(p.Since.Unix(), maxUnix)
	}
	if !p.Until.IsZero() {
		where += ` AND start < toDateTime({until:UInt32}, 'UTC')`
		values["until"] = max(0, min(p.Until.Add(time.Second-1).Unix(), maxUnix))
	}
	return where
}

const maxUnix = 1<<32 - 1

// A dimension that `scores` holds no copy of has at most MaxGroups values in an answer, those with
// the most traces. The rest are summed under OtherGroup.
const (
	MaxGroups  = 50
	OtherGroup = "(other)"
)

// copiedDimensions maps a trace's field to its column in `scores`.
var copiedDimensions = map[string]string{
	"service": "service", "agent": "agent", "environment": "environment", "version": "app_version", "model": "model",
}

var otherDimensions = map[string]string{
	"name":          `name`,
	"user_id":       `user_id`,
	"session_id":    `session_id`,
	"error":         `toString(error)`,
	"timed_out":     `toString(timed_out)`,
	"partial":       `toString(partial)`,
	"finish_reason": `JSONExtractString(body, 'finish_reason')`,
	"tags":          `arrayStringConcat(arraySort(JSONExtract(body, 'tags', 'Array(String)')), ',')`,
}

// Dimension is a field to group traces by. The zero value makes one group.
type Dimension struct {
	field, attribute string
}

// ParseDimension reads a field's name or attributes.KEY, also in the spelling that CEL uses.
func ParseDimension(name string) (Dimension, error) {
	field := strings.TrimPrefix(name, "trace.")
	if key, ok := strings.CutPrefix(field, "attributes."); ok && key != "" {
		return Dimension{attribute: key}, nil
	}
	if key, ok := strings.CutPrefix(field, "attributes["); ok && len(key) > 3 {
		return Dimension{attribute: strings.Trim(strings.TrimSuffix(key, "]"), `"'`)}, nil
	}
	if name == "" || copiedDimensions[field] != "" || otherDimensions[field] != "" {
		return Dimension{field: field}, nil
	}
	names := slices.Concat(slices.Sorted(maps.Keys(copiedDimensions)), slices.Sorted(maps.Keys(otherDimensions)))
	return Dimension{}, fmt.Errorf("cannot group by %q: use %s or attributes.KEY", name, strings.Join(names, ", "))
}

// copied reports whether `scores` alone can be grouped by d.
func (d Dimension) copied() bool { return d == Dimension{} || copiedDimensions[d.field] != "" }

// currentTraces is the FROM and WHERE of a period's traces.
func currentTraces(p trace.Period, values params) string {
	return ` FROM traces FINAL WHERE revision > 0 AND NOT superseded AND ` + startsIn(p, values)
}

// inTraces returns a trace's group as an expression over `traces`.
func (d Dimension) inTraces(p trace.Period, values params) string {
	value := otherDimensions[d.field]
	switch {
	case d.copied():
		return cmp.Or(d.field, `''`)
	case d.attribute != "":
		value, values["attribute"] = `JSONExtractString(body, 'attributes', {attribute:String})`, d.attribute
	}
	largest := fmt.Sprintf(`SELECT %s AS g %s GROUP BY g ORDER BY count() DESC, g LIMIT %d`, value, currentTraces(p, values), MaxGroups)
	return fmt.Sprintf(`if(%s IN (%s), %[1]s, '%[3]s')`, value, largest, OtherGroup)
}

// inScores returns a score's group, and the join that it needs after `FROM scores FINAL`.
func (d Dimension) inScores(p trace.Period, values params) (group, join string) {
	if d.copied() {
		return cmp.Or(copiedDimensions[d.field], `''`), ``
	}
	return `trace_group`, ` INNER JOIN (SELECT arrived, trace_id, ` + d.inTraces(p, values) + ` AS trace_group` +
		currentTraces(p, values) + `) AS grouped USING (arrived, trace_id)`
}

// stepStart returns an expression for the start of a row's step of time. It is NULL, which is read as the
// zero time, when there are no steps.
func stepStart(step time.Duration) string {
	if step < time.Second {
		return `CAST(NULL, 'Nullable(DateTime)')`
	}
	return fmt.Sprintf(`toDateTime(intDiv(toUInt32(start), %d) * %[1]d, 'UTC')`, int64(step/time.Second))
}

// stepTime is where stepStart is scanned to.
type stepTime time.Time

// Scan implements sql.Scanner.
func (t *stepTime) Scan(value any) error {
	start, _ := value.(time.Time)
	*t = stepTime(start.UTC())
	return nil
}
