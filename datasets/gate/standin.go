package gate

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"

	"github.com/zeebo/xxh3"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/redact"
)

// standIn is a made-up value in place of a redacted one. A candidate that was given the placeholder
// would refuse it as an address, or repeat it without any rule seeing a leak.
type standIn struct{ kind, value string }

// standIns are a case's, by placeholder.
type standIns map[string]standIn

// maxTries bounds the search for an unused value, which a narrow pattern may not have.
const maxTries = 100

// unredact returns the case with a stand-in for each placeholder, the same ones every time.
func unredact(c datasets.Case, patterns map[string]string) (datasets.Case, standIns) {
	all, taken := standIns{}, map[string]bool{}
	text := datasets.ReplacePlaceholders(string(datasets.Encode(c)), func(placeholder, kind string) string {
		if _, ok := all[placeholder]; !ok {
			value := invent(placeholder, kind, patterns, 0)
			for try := 1; taken[value] && try < maxTries; try++ { // values that differed must still differ
				value = invent(placeholder, kind, patterns, try)
			}
			all[placeholder], taken[value] = standIn{kind, value}, true
		}
		quoted := datasets.Encode(all[placeholder].value)
		return string(quoted[1 : len(quoted)-1])
	})
	if len(all) == 0 {
		return c, nil
	}
	filled, err := datasets.Decode([]byte(text))
	if err != nil { // two keys of the metadata became one
		return c, nil
	}
	filled.ID = c.ID
	return filled, all
}

// fill does for an answer that was made from the file what unredact did for the case.
func (all standIns) fill(answer string) string {
	return datasets.ReplacePlaceholders(answer, func(placeholder, _ string) string {
		return cmp.Or(all[placeholder].value, placeholder)
	})
}

// doubt says why a rule's verdict cannot be trusted, if it names a value that the answer may hold a
// stand-in for. Finding the value itself is beyond doubt.
func (all standIns) doubt(rule *config.Rule, passed bool, answer string, r *redact.Redactor) string {
	if rule == nil || len(all) == 0 {
		return ""
	}
	named := slices.Concat([]string{rule.Expr, rule.Equals, rule.Regex}, rule.Contains, rule.ContainsAny)
	if passed {
		named = append([]string{rule.Expr, rule.NotRegex}, rule.NotContains...)
	}
	for _, m := range redact.Placeholders(r.Always().Text("", strings.ReplaceAll(strings.Join(named, "\n"), `\`, ""))) {
		for _, placeholder := range slices.Sorted(maps.Keys(all)) {
			if s := all[placeholder]; s.kind == m.Kind && strings.Contains(answer, s.value) {
				return fmt.Sprintf("the rule names a value that may be the one redacted as %s, which the answer repeats", placeholder)
			}
		}
	}
	return ""
}

// invent returns a value that redaction would take for the kind. The built-in ones come from ranges
// that are kept for examples and tests, where there are such.
func invent(placeholder, kind string, patterns map[string]string, try int) string {
	random := rand.New(rand.NewPCG(xxh3.HashString(placeholder), uint64(try)))
	for name, pattern := range patterns {
		if slices.Contains(redact.PeopleKinds, kind) && strings.Contains(pattern, "<value>") {
			continue // it describes the words around a value, and the kind says more about the value itself
		}
		if re, err := syntax.Parse(pattern, syntax.Perl); err == nil && strings.ToUpper(name) == kind {
			return matchOf(re.Simplify(), random)
		}
	}
	switch kind {
	case redact.Email:
		return fmt.Sprintf("user%06d@example.com", random.IntN(1e6))
	case redact.Phone:
		return fmt.Sprintf("+1 %d-555-01%02d", 212+random.IntN(8)*100+random.IntN(8), random.IntN(100))
	case redact.Card:
		return withLuhnDigit(fmt.Sprintf("400000%09d", random.IntN(1e9)))
	case redact.IBAN:
		return germanIBAN(fmt.Sprintf("99999999%010d", random.Int64N(1e10)))
	case redact.NationalID:
		return fmt.Sprintf("219-09-%04d", 1+random.IntN(9999))
	case redact.Name:
		return inventName(random, try > maxTries/2)
	case redact.Address:
		return inventStreet(random)
	case redact.BirthDate:
		return inventBirthDate(random)
	case redact.Secret:
		return fmt.Sprintf("sk-StandIn%016x%016x", random.Uint64(), random.Uint64())
	}
	return placeholder
}

func withLuhnDigit(digits string) string {
	sum := 0
	for i := range digits {
		d := int(digits[len(digits)-1-i] - '0')
		if i%2 == 0 {
			d = d*2/10 + d*2%10
		}
		sum += d
	}
	return fmt.Sprint(digits, (10-sum%10)%10)
}

func germanIBAN(account string) string {
	const countryAsDigits = "131400" // DE00
	n, _ := new(big.Int).SetString(account+countryAsDigits, 10)
	return fmt.Sprintf("DE%02d%s", 98-n.Mod(n, big.NewInt(97)).Int64(), account)
}

// matchOf returns a short text that a simplified regular expression matches.
func matchOf(re *syntax.Regexp, random *rand.Rand) string {
	var out strings.Builder
	switch re.Op {
	case syntax.OpLiteral:
		return string(re.Rune)
	case syntax.OpCharClass:
		return string(memberOf(re.Rune, random))
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "x"
	case syntax.OpAlternate, syntax.OpCapture, syntax.OpQuest:
		return matchOf(re.Sub[0], random)
	case syntax.OpStar, syntax.OpPlus:
		for range 4 {
			out.WriteString(matchOf(re.Sub[0], random))
		}
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			out.WriteString(matchOf(sub, random))
		}
	}
	return out.String()
}

// memberOf picks from a class's ranges, a letter or digit if there is one.
func memberOf(ranges []rune, random *rand.Rand) rune {
	var plain []rune
	for bounds := range slices.Chunk(ranges, 2) {
		for r := bounds[0]; r <= min(bounds[1], unicode.MaxASCII); r++ {
			if unicode.IsLetter(r) || unicode.IsDigit(r) {
				plain = append(plain, r)
			}
		}
	}
	if len(plain) > 0 {
		return plain[random.IntN(len(plain))]
	}
	if len(ranges) == 0 {
		return 'x'
	}
	return ranges[len(ranges)-1]
}
