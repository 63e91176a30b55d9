package datasets

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tracegrade/tracegrade/internal/redact"
)

// idMark stands for any identifier in a canonical request. It is a letter, and so a word of its own.
const idMark = "ǂ"

var (
	// Whatever has a digit after one of these is an identifier.
	idLabels = wordSet("id ids uuid ref reference ticket tkt invoice inv sku pnr req txn tracking 编号 編號 单号 單號 订单号 工单 番号")
	// After one of these a short number may be a quantity, as in "booking 2 rooms".
	idOwners = wordSet("order ord booking bk reservation confirmation account acct case request session user customer member " +
		"package parcel shipment transaction payment subscription claim policy flight trace 订单 訂單 账号 帳號 账户 快递 预订 注文 予約")
	// These may stand between the label and the identifier.
	idLinks = wordSet("is no nr num number code 号 號 是 为 為 は が")

	amountLeads = wordSet("pay send transfer wire refund withdraw deposit borrow lend invest spend convert cost costs worth than " +
		"under over above below times plus minus by usd eur gbp jpy cny rmb inr 转账 转 付 退款")
	units = wordSet("usd eur gbp jpy cny rmb inr dollar dollars euro euros pounds yen yuan won rupees points miles km kg mg ml gb mb " +
		"am pm st nd rd th people items units times days hours minutes seconds words tokens bytes 元 块 円 个 個 件 人 万")

	email = regexp.MustCompile(`[\w.+-]+@[\w-]+(\.[\w-]+)+`)
	date  = regexp.MustCompile(`^(\d{4}-\d\d?-\d\d?(t\d\d)?|\d\d?-\d\d?-\d{4})$`)
)

// maskPersonal marks e-mail addresses and what redaction has replaced as identifiers.
func maskPersonal(text string) string {
	if strings.Contains(text, "@") {
		text = email.ReplaceAllLiteralString(text, " "+idMark+" ")
	}
	return ReplacePlaceholders(text, func(string, string) string { return " " + idMark + " " })
}

// ReplacePlaceholders replaces each placeholder that redaction left in text.
func ReplacePlaceholders(text string, with func(placeholder, kind string) string) string {
	var out strings.Builder
	end := 0
	for _, m := range redact.Placeholders(text) {
		out.WriteString(text[end:m.Start])
		out.WriteString(with(text[m.Start:m.End], m.Kind))
		end = m.End
	}
	if end == 0 {
		return text
	}
	return out.String() + text[end:]
}

// identifier reports whether a token is an order number, a UUID or the like. It goes by the token's
// shape and neighbours and never by its value, so that ids of one form are all treated alike.
// prefix is a label that was written as part of it, as in "order-1234".
func identifier(tokens []token, i int) (prefix string, ok bool) {
	t := tokens[i]
	if !strings.ContainsFunc(t.text, isDigit) {
		return "", isHex(t.text)
	}
	if date.MatchString(t.text) || isQuantity(tokens, i) {
		return "", false
	}
	label := labelBefore(tokens, i)
	id := t.text
	if lead := id[:strings.IndexFunc(id, func(r rune) bool { return !unicode.IsLetter(r) })]; idLabels[lead] || idOwners[lead] {
		prefix, label, id = lead, lead, strings.TrimLeftFunc(id[len(lead):], isJoiner)
	}
	numbered := strings.HasSuffix(strings.TrimSpace(t.gap), "#")
	switch {
	case idLabels[label], idOwners[label] && (numbered || len(id) >= 3), numbered && len(id) >= 3:
		return prefix, true
	}
	return prefix, slices.ContainsFunc(strings.FieldsFunc(t.text, isJoiner), func(part string) bool {
		return looksRandom(part, !startsWithDigit(t.text))
	})
}

// leadsToID reports whether token i only links a label to its identifier, as in "order no. 1234".
func leadsToID(tokens []token, i int) bool {
	if !idLinks[tokens[i].text] || labelBefore(tokens, i) == "" {
		return false
	}
	_, isID := identifier(tokens, i+1)
	return isID || leadsToID(tokens, i+1)
}

// looksRandom reports whether a part of a word is an identifier with no label to say so.
// Product names, such as "rtx4090" and "gpt4o", and numbers of up to five digits are not.
func looksRandom(part string, afterLetters bool) bool {
	digits, switches := 0, 0
	for i, r := range part {
		if isDigit(r) {
			digits++
		}
		if i > 0 && isDigit(r) != isDigit(rune(part[i-1])) {
			switches++
		}
	}
	switch {
	case isHex(part), len(part) >= 8 && switches >= 3:
		return true
	case afterLetters:
		return digits >= 5
	}
	return digits >= 6 && switches == 0
}

func isHex(word string) bool {
	return len(word) >= 8 && strings.Trim(word, "0123456789abcdef") == ""
}

// labelBefore returns the word that may name token i as an identifier.
func labelBefore(tokens []token, i int) string {
	for j := i - 1; j >= max(i-3, 0); j-- {
		word := tokens[j].text
		if word == "order" && j > 0 && (tokens[j-1].text == "to" || tokens[j-1].text == "please") {
			return "" // the verb
		}
		for range 3 {
			if label := lastWord(word, idLabels, idOwners); label != "" {
				return label
			}
			word = strings.TrimSuffix(word, lastWord(word, idLinks))
		}
		if word != "" {
			break
		}
	}
	return ""
}

// isQuantity reports whether token i is a number with a unit, a currency, decimals or an operator.
func isQuantity(tokens []token, i int) bool {
	t, next := tokens[i], tokens[i+1]
	if suffix := strings.TrimLeftFunc(t.text, isDigit); suffix != "" {
		return units[suffix] && len(t.text) < 8
	}
	counts := func(r rune) bool { return isCurrency(r) || r == '%' }
	joined := func(gap string, other token) bool {
		return startsWithDigit(other.text) && (gap == "." || gap == ":" || gap == "," || strings.ContainsAny(gap, operators))
	}
	if strings.ContainsFunc(t.gap, isCurrency) || strings.ContainsFunc(next.gap, counts) || joined(next.gap, next) {
		return true
	}
	if strings.TrimSpace(next.gap) == "" && (units[next.text] || len(next.text) >= cjkWidth && next.text[0] >= 0xE0 && units[next.text[:cjkWidth]]) {
		return true
	}
	return i > 0 && (joined(t.gap, tokens[i-1]) || !strings.Contains(t.gap, "#") && lastWord(tokens[i-1].text, amountLeads) != "")
}

// cjkWidth is the bytes that a Chinese or Japanese character takes.
const cjkWidth = 3

// lastWord returns the member of a set that the token is or, in text without spaces, ends with.
func lastWord(text string, sets ...map[string]bool) string {
	for _, set := range sets {
		if set[text] {
			return text
		}
		for n := 3 * cjkWidth; n > 0; n -= cjkWidth {
			if start := len(text) - n; start > 0 && text[start] >= 0xE0 && set[text[start:]] {
				return text[start:]
			}
		}
	}
	return ""
}
