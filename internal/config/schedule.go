package config

import (
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// ParseSchedule reads a cron line in UTC, unless it names its own zone.
func ParseSchedule(spec string) (cron.Schedule, error) {
	zoned := spec
	if !strings.HasPrefix(spec, "TZ=") && !strings.HasPrefix(spec, "CRON_TZ=") {
		zoned = "CRON_TZ=UTC " + spec
	}
	schedule, err := cron.ParseStandard(zoned + " ") // the library panics on a zone with no space after it
	if err != nil {
		return nil, fmt.Errorf(`%q is not a schedule such as "@every 5m" or "0 * * * *": %w`, spec, err)
	}
	if schedule.Next(time.Now()).IsZero() {
		return nil, fmt.Errorf("%q never comes", spec)
	}
	return schedule, nil
}
