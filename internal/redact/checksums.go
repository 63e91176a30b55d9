package redact

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// isCard checks the issuer's prefix and length, and the Luhn digit.
func isCard(text string) bool {
	digits, sum := alphanumerics(text), 0
	for i := range len(digits) {
		d := int(digits[len(digits)-1-i] - '0')
		if i%2 == 1 {
			d = d*2%10 + d/5
		}
		sum += d
	}
	return sum%10 == 0 && issuer.MatchString(digits)
}

// isChineseID checks the date of birth and the ISO 7064 check character.
func isChineseID(id string) bool {
	sum := 0
	for _, c := range []byte(id[:17]) {
		sum = (sum + int(c-'0')) * 2 % 11
	}
	born, err := time.Parse("20060102", id[6:14])
	return err == nil && born.Year() >= 1900 && born.Year() < 2100 && strings.EqualFold(id[17:], "10X98765432"[sum:sum+1])
}

// ibanLengths has each country's code followed by the length of its IBANs.
const ibanLengths = "AD24 AE23 AL28 AT20 AZ28 BA20 BE16 BG22 BH22 BR29 BY28 CH21 CR22 CY28 CZ24 DE22 DK18 DO28 EE20 EG29 " +
	"ES24 FI18 FO18 FR27 GB22 GE22 GI23 GL18 GR27 GT28 HR21 HU28 IE22 IL23 IQ23 IS26 IT27 JO30 KW30 KZ20 LB28 LC32 LI21 " +
	"LT20 LU20 LV21 LY25 MC27 MD24 ME22 MK19 MR27 MT31 MU30 NL18 NO15 PK24 PL28 PS29 PT25 QA29 RO24 RS22 RU33 SA24 SC31 " +
	"SE24 SI19 SK24 SM27 ST25 SV28 TL23 TN24 TR26 UA29 VA22 VG24 XK20"

func ibanAt(s string, start int) Match {
	if !isLetter(at(s, start)) || isAlnum(at(s, start-1)) || !isDigit(at(s, start+3)) {
		return Match{}
	}
	_, rest, known := strings.Cut(ibanLengths, strings.ToUpper(s[start:start+2]))
	if !known {
		return Match{}
	}
	length, _ := strconv.Atoi(rest[:2])
	var chars []byte
	end := start
	for ; len(chars) < length; end++ {
		if c := at(s, end); isAlnum(c) {
			chars = append(chars, c)
		} else if c != ' ' && c != '-' || !isAlnum(at(s, end+1)) {
			return Match{}
		}
	}
	remainder := 0
	for _, c := range slices.Concat(chars[4:], chars[:4]) {
		if isDigit(c) {
			remainder = (remainder*10 + int(c-'0')) % 97
		} else {
			remainder = (remainder*100 + int(c|0x20-'a') + 10) % 97
		}
	}
	if remainder != 1 || isAlnum(at(s, end)) {
		return Match{}
	}
	return Match{Start: start, End: end, Kind: IBAN}
}
