// Package statstest helps tests hold estimates against a truth that they know.
package statstest

import (
	"encoding/csv"
	"errors"
	"io/fs"
	"math"
	"os"
	"testing"

	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/trace"
)

// Coverage counts how often intervals hold the truth, and how far off and how wide they are.
type Coverage struct {
	runs, held    int
	errors, width float64
}

// Add counts one interval.
func (c *Coverage) Add(got stats.Interval, truth float64) {
	c.runs++
	if got.Low <= truth+1e-12 && truth-1e-12 <= got.High {
		c.held++
	}
	c.errors += got.Value - truth
	c.width += got.High - got.Low
}

// Check fails the test unless 93% of the intervals held the truth, within a mean error and width.
func (c *Coverage) Check(t *testing.T, name string, maxBias, maxWidth float64) {
	t.Helper()
	n := float64(c.runs)
	t.Logf("%s: held %d of %d, bias %.4f, mean width %.3f", name, c.held, c.runs, c.errors/n, c.width/n)
	if float64(c.held) < 0.93*n || math.Abs(c.errors/n) > maxBias || c.width/n > maxWidth {
		t.Errorf("%s: want 93%% held, a bias within %g and a width within %g", name, maxBias, maxWidth)
	}
}

// Score counts a verdict with this value, which fails under 0.5.
func Score(t *stats.Tally, value, probability float64) {
	t.Of(trace.OK, value >= 0.5).Add(probability)
	t.Values += value
	t.ValueSquares += value * value
	t.WeightedValues += value / probability
}

// SharedCSV returns the rows under the header of a public data file, or skips.
func SharedCSV(tb testing.TB, path string) [][]string {
	tb.Helper()
	f, err := os.Open(SharedData + path)
	if errors.Is(err, fs.ErrNotExist) {
		tb.Skip("needs the public data in ", SharedData)
	} else if err != nil {
		tb.Fatal(err)
	}
	defer f.Close()
	rows, err := csv.NewReader(f).ReadAll()
	if err != nil {
		tb.Fatal(err)
	}
	return rows[1:]
}

// SharedData is where public data lies, seen from a package two folders deep.
const SharedData = "../../../shared/data/"
