package price

import "errors"

// Spend is an amount of a model's use. As a limit, a zero field means no cap.
type Spend struct {
	USD    float64
	Tokens int64
}

// Add returns the sum.
func (s Spend) Add(o Spend) Spend { return Spend{s.USD + o.USD, s.Tokens + o.Tokens} }

// Exceeds reports whether s is past either cap of limit.
func (s Spend) Exceeds(limit Spend) bool {
	return limit.USD > 0 && s.USD > limit.USD || limit.Tokens > 0 && s.Tokens > limit.Tokens
}

// ErrOverBudget means that a call could take a model past its cap for the day.
var ErrOverBudget = errors.New("over the daily budget")
