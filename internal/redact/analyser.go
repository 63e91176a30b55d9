package redact

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/post"
)

// ErrAnalyser means that the analyser gave no usable answer. The work should be tried again later.
var ErrAnalyser = errors.New("nothing is sent while privacy.analyser gives no answer")

// AnalyserPause is how long work waits after ErrAnalyser.
const AnalyserPause = 5 * time.Second

const (
	// maxRequestText keeps a request far below the million characters that Presidio's models take.
	maxRequestText = 20_000
	// pieceOverlap is how much of a long text's piece is sent again with the next, so that no value is cut in both.
	pieceOverlap = 200
	maxAnswer    = 8 << 20
	cachedTexts  = 20_000
)

// leftAlone are the entities that count only if the config lists them. They would take cities, dates and order numbers.
var leftAlone = setOf("DATE_TIME LOCATION NRP URL ORGANIZATION AGE PHONE_NUMBER UK_NHS US_BANK_NUMBER US_DRIVER_LICENSE MEDICAL_LICENSE")

var entityKinds = map[string]string{
	"PERSON": Name, "STREET_ADDRESS": Address, "DATE_OF_BIRTH": BirthDate, "PHONE_NUMBER": Phone, "CREDIT_CARD": Card, "IBAN_CODE": IBAN,
	"US_SSN": NationalID, "EMAIL_ADDRESS": Email,
}

// analyser calls a service that answers as Presidio's /analyze does.
type analyser struct {
	config.Analyser
	to     *url.URL
	client *http.Client
	// cache has what was found in each text, by its hash. Traces share prompts, and exports repeat cases.
	cache *lru.Cache[[sha256.Size]byte, []Match]
}

func newAnalyser(c config.Analyser) (*analyser, error) {
	to, err := post.Parse(c.URL)
	errs := []error{config.Within("url", err), config.CheckVariable("token_env", c.TokenEnv)}
	if c.MinScore != nil && (*c.MinScore < 0 || *c.MinScore > 1) {
		errs = append(errs, config.Fieldf("min_score", "must be from 0 to 1"))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if !strings.HasSuffix(to.Path, "/analyze") {
		to = to.JoinPath("analyze")
	}
	c.Language, c.MinScore = cmp.Or(c.Language, "en"), cmp.Or(c.MinScore, new(0.5))
	cache, err := lru.New[[sha256.Size]byte, []Match](cachedTexts)
	return &analyser{Analyser: c, to: to, cache: cache, client: post.Client(cmp.Or(time.Duration(c.Timeout), 30*time.Second))}, err
}

// find returns the values in the texts. It sends those that it has not seen, several to a request.
func (a *analyser) find(ctx context.Context, texts []string) (found []Match, err error) {
	slices.Sort(texts)
	var batch []string
	size := 0
	flush := func() {
		if len(batch) > 0 && err == nil {
			var more []Match
			more, err = a.ask(ctx, batch)
			found = append(found, more...)
		}
		batch, size = nil, 0
	}
	for _, text := range slices.Compact(texts) {
		for from := 0; from < len(text); from += maxRequestText - pieceOverlap {
			piece := strings.ToValidUTF8(ahead(text, from, maxRequestText), "")
			if strings.TrimSpace(piece) == "" { // Presidio refuses an empty text
				continue
			}
			if values, ok := a.cache.Get(sha256.Sum256([]byte(piece))); ok {
				found = append(found, values...)
				continue
			}
			if size += len(piece); size > maxRequestText {
				flush()
				size = len(piece)
			}
			batch = append(batch, piece)
		}
	}
	flush()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrAnalyser, err)
	}
	return found, nil
}

type entity struct {
	Type  string  `json:"entity_type"`
	Start int     `json:"start"` // in characters
	End   int     `json:"end"`
	Score float64 `json:"score"`
}

const textBreak = "\n\n"

func (a *analyser) ask(ctx context.Context, texts []string) ([]Match, error) {
	joined := strings.Join(texts, textBreak)
	entities, err := a.call(ctx, joined)
	if err != nil {
		return nil, err
	}
	characters := []rune(joined)
	if slices.ContainsFunc(entities, func(e entity) bool {
		return e.Start < 0 || e.End < e.Start || e.End > len(characters) || !patternName.MatchString(e.Type)
	}) {
		return nil, fmt.Errorf("%s answered with an entity that has no type or lies outside the text", a.to.Host)
	}
	var all []Match
	start := 0
	for _, text := range texts {
		end := start + utf8.RuneCountInString(text)
		var found []Match
		for _, e := range entities {
			if e.Start < end && e.End > start {
				found = append(found, a.values(e, string(characters[max(e.Start, start):min(e.End, end)]))...)
			}
		}
		a.cache.Add(sha256.Sum256([]byte(text)), found)
		all, start = append(all, found...), end+len(textBreak)
	}
	return all, nil
}

func (a *analyser) call(ctx context.Context, text string) ([]entity, error) {
	body, _ := json.Marshal(struct { // plain values always encode
		Text      string   `json:"text"`
		Language  string   `json:"language"`
		Entities  []string `json:"entities,omitempty"`
		Threshold float64  `json:"score_threshold"`
	}{text, a.Language, a.Entities, *a.MinScore})
	header := http.Header{"Content-Type": {"application/json"}}
	if a.TokenEnv != "" {
		header.Set("Authorization", "Bearer "+strings.TrimSpace(os.Getenv(a.TokenEnv)))
	}
	answer, err := post.SendWith(ctx, a.client, maxAnswer, a.to, header, body)
	if err != nil {
		return nil, err
	}
	var entities []entity
	if jsontext.Value(answer).Kind() != '[' || json.Unmarshal(answer, &entities) != nil {
		return nil, fmt.Errorf("%s did not answer with a list of entities", a.to.Host)
	}
	return entities, nil
}

// values returns what is to be learned from an entity: a name word by word, and anything else whole.
func (a *analyser) values(e entity, text string) (found []Match) {
	if e.Score < *a.MinScore || leftAlone[e.Type] && !slices.Contains(a.Entities, e.Type) || placeholder.MatchString("["+strings.Trim(text, "[]")+"]") {
		return nil
	}
	kind := cmp.Or(entityKinds[e.Type], strings.ToUpper(e.Type))
	if kind != Name || strings.ContainsFunc(text, isUnspaced) {
		return []Match{{Kind: kind, value: text}}
	}
	if hasDigit(text) || isAllCaps(text) && !strings.Contains(text, " ") { // models take booking codes for people
		return nil
	}
	for start, end := range words(text) {
		if word := text[start:end]; !isVocabulary(word) && !traitsOf(word).has(title) {
			found = append(found, Match{Kind: Name, value: word})
		}
	}
	return found
}
