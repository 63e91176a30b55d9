package redact

import (
	"slices"
	"strings"
	"unicode"
)

// A role is what a key says about its value.
type role int

const (
	noRole role = iota
	holdsName
	holdsAnyName  // "name": of a person or of a thing
	holdsNamePart // "first": a name if "last" is beside it
	holdsPerson   // "customer": a name, an id or an object
	holdsThing    // "product": never a person
	holdsStreet
	holdsAddress // a street with its city, or an address that is not postal
	holdsBirthDate
	holdsPhone
	holdsPassword
	holdsToken // a secret if it is long: a model's tokens are not
	holdsKey   // a secret if it looks random: a map's keys are not
	holdsCode  // a few digits, such as a card's CVV
	holdsAuthorization
	holdsCookies
	holdsKeyName // the "name" of a name and value pair, in its other spellings
	holdsValue   // the "value" of such a pair
)

// roles has the keys in lower case and without separators.
//
//nolint:misspell // they are in several languages
var roles = func() map[string]role {
	all := map[string]role{}
	for r, keys := range map[role]string{
		holdsName: `firstname lastname middlename fullname givenname familyname surname forename maidenname legalname preferredname
			nickname birthname realname fname lname firstnm lastnm namefirst namelast namemiddle namegiven namefamily namefull nameoncard nameonaccount
			vorname nachname familienname prenom nomdefamille apellido apellidos nombrecompleto sobrenome nomecompleto cognome voornaam achternaam
			фамилия имя фио 姓名 名字 姓 名 氏名 名前 收件人 收货人 联系人 持卡人 乘客姓名 이름 성명`,
		holdsAnyName:  "name displayname nombre nome nom naam",
		holdsNamePart: "first last given family",
		holdsPerson: `customer cust pax client user passenger traveler traveller guest patient person people contact recipient sender holder cardholder
			accountholder owner author employee member buyer payer payee beneficiary applicant caller driver tenant student subscriber insured
			policyholder spouse child parent guardian attendee candidate assignee requester signer signedby enduser profile billing shipping
			addressee consignee resident occupant renter borrower claimant dependent companion visitor participant
			persons shopper purchaser attendant nextofkin guarantor cosigner lead prospect
			billto shipto deliverto emergencycontact mother father doctor kunde cliente`,
		holdsThing: `product item brand city town state country color colour month model tool function company organization hotel airline
			location region district venue manufacturer make material style variant album song movie
			airport restaurant store merchant vendor title category plan origin destination file service agent app`,
		holdsStreet: `street streetaddress streetname streetline addressline addrline addresslines addressstreet housenumber streetnumber
			streetandnumber addressroad addressthoroughfare addresspremise addresspremises addressbuilding addresshouse addressflat
			apartment apt addressunit addresssuite addressnumber strasse straße hausnummer rue calle rua straat улица 街道 详细地址 门牌号`,
		holdsAddress:   "address addr residence adresse anschrift direccion domicilio endereco indirizzo adres адрес 地址 住址 住所 주소",
		holdsBirthDate: "dob dateofbirth birthdate birthday birthdt birthyear yearofbirth birthmonth monthofbirth dayofbirth birth born bornon bday geburtsdatum geburtstag datedenaissance fechadenacimiento fechanacimiento datadenascimento datanascimento datadinascita geboortedatum датарождения 出生日期 出生年月 生日 生年月日 생년월일",
		holdsPhone: `phone phonenumber phoneno phonenum telephone telephonenumber tel telno mob mobile mobilenumber mobileno cell cellphone cellnumber fax
			faxnumber msisdn whatsapp landline contactnumber contactno callbacknumber callerid phonehome phonework mobilephone homephone workphone phonee telefon telefonnummer
			telefono telefone telefoon celular handy телефон 电话 手机 手机号 电话号码 手机号码 電話 電話番号 전화번호`,
		holdsPassword: `password passwd pwd passphrase passcode secret apikey accesskey secretkey privatekey secretaccesskey accountkey sharedaccesskey
			passwort kennwort contrasena senha motdepasse wachtwoord haslo losenord salasana sifre parola heslo jelszo adgangskode passord пароль 密码 密碼 密钥 口令 パスワード 비밀번호`,
		holdsToken:         "token",
		holdsKey:           "key pass pw auth credential sig signature clave appid",
		holdsCode:          "cvv cvc csc cvn securitycode cardcode cardverificationvalue pin otp 安全码",
		holdsAuthorization: "authorization",
		holdsCookies:       "cookie",
		holdsKeyName:       "selector field fieldname label header param parameter variable element locator",
		holdsValue:         "value val text",
	} {
		for key := range strings.FieldsSeq(keys) {
			all[key] = r
		}
	}
	return all
}()

var (
	// notPostal and notSecret come before "address" and "key" where those mean something else.
	notPostal = setOf("ip mac email mail web wallet server host peer remote local socket contract memory")
	notSecret = setOf("public primary foreign partition sort cache idempotency object row routing dedup issue project boarding")
	// wrappers add nothing to the key before them, as in "customer_info".
	wrappers = setOf("info information detail details data record records list")
	// qualifiers say which form of a value a key holds, as in "phone_primary" and {"surname": {"old": …}}.
	// "c" ends Salesforce's own fields, and "s" wraps DynamoDB's strings.
	qualifiers = setOf("c s one two three primary secondary alt alternate main home work old new before after current previous original raw formatted normalized local latin kana en")
)

// keyWords splits a key into folded words at separators, digits and capitals.
func keyWords(key string) []string {
	var parts []string
	start, previous := -1, ' '
	for i, r := range key + " " {
		letter := unicode.IsLetter(r) || unicode.IsMark(r)
		if start >= 0 && (!letter || unicode.IsUpper(r) && unicode.IsLower(previous)) {
			parts, start = append(parts, key[start:i]), -1
			if word := &parts[len(parts)-1]; !strings.ContainsFunc(*word, isUnspaced) {
				*word = fold(*word)
			}
		}
		if letter && start < 0 {
			start = i
		}
		previous = r
	}
	return parts
}

// isPersonal reports whether the role is that of a person's own data, whatever is beside it.
func (r role) isPersonal() bool {
	return r == holdsName || r == holdsStreet || r == holdsAddress || r == holdsBirthDate || r == holdsPhone
}

// roleOf goes by the longest ending of a key that it knows, so "customerFirstName" holds a name.
func roleOf(key string) role {
	parts := keyWords(key)
	if last := len(parts) - 1; last > 0 && last < 6 && qualifiers[parts[last]] {
		if r := roleOf(strings.Join(parts[:last], "_")); r.isPersonal() {
			return r
		}
	}
	if last := len(parts) - 1; last > 0 && wrappers[parts[last]] && roleOfWord(parts[last-1]) == holdsPerson {
		return holdsPerson
	}
	for n := min(len(parts), 4); n > 0; n-- {
		r := roleOfWord(strings.Join(parts[len(parts)-n:], ""))
		if r == noRole {
			continue
		}
		before := ""
		if len(parts) > n {
			before = parts[len(parts)-n-1]
		}
		switch owner := roleOfWord(before); {
		case r == holdsNamePart && len(parts) > 1:
			return noRole
		case r == holdsAnyName && before == "to" && roleOf(strings.Join(parts[:len(parts)-n], "_")) == holdsPerson:
			return holdsPerson
		case r == holdsAnyName && owner == holdsPerson && !slices.Contains([]string{"user", "client", "profile", "owner", "parent", "driver", "tenant", "shipping", "billing", "child"}, before):
			return holdsName
		case r == holdsAnyName && owner == holdsPerson:
			return holdsPerson
		case (r == holdsAnyName || r == holdsName) && owner == holdsThing && before != "agent":
			return holdsThing
		case r == holdsAnyName && before != "" && !lexicon[before].has(grammar), r == holdsAddress && notPostal[before], r == holdsKey && notSecret[before]:
			return noRole
		case r == holdsAddress && isDigit(key[len(key)-1]) && !isDigit(key[len(key)-2]):
			return holdsStreet
		case r == holdsKey && parts[len(parts)-1] == "pass" && before != "" && isAllCaps(key):
			return holdsPassword
		}
		return r
	}
	return noRole
}

var gluedEndings = []string{"password", "passwd", "secret", "apikey", "token", "firstname", "lastname", "mobilephone", "homephone", "workphone", "address", "姓名", "地址", "电话", "手机号", "密码", "生日", "出生日期"}

// roleOfWord also knows plurals, and the endings that are written without a separator, as in PGPASSWORD.
func roleOfWord(word string) role {
	if r, ok := roles[word]; ok {
		return r
	}
	for _, plural := range []string{"s", "es"} {
		if r := roles[strings.TrimSuffix(word, plural)]; r != noRole && r != holdsToken {
			return r
		}
	}
	return noRole
}

// roleIn is roleOf for a key that may mean something only with its parent, as "first" does under "name".
func roleIn(parent, key string) role {
	lower := strings.ToLower(key)
	if isDatePart(lower) && roleOf(parent) == holdsBirthDate {
		return holdsBirthDate
	}
	own, outer := roleOf(key), roleOf(parent)
	if own == holdsNamePart && (outer == holdsName || outer == holdsAnyName || outer == holdsPerson) {
		return holdsName
	} else if own != noRole {
		return own
	}
	if i := slices.IndexFunc(gluedEndings, func(ending string) bool { return strings.HasSuffix(lower, ending) }); i >= 0 && !strings.HasSuffix(lower, "_address") && !hasSuffix(lower, []string{"ipaddress", "mailaddress", "macaddress"}) {
		return roles[gluedEndings[i]]
	}
	switch {
	case lower == "line1" || lower == "line2" || lower == "line_1" || lower == "line_2":
		return holdsStreet
	case outer == holdsPhone, outer.isPersonal() && (qualifiers[lower] || !hasLetter(key)):
		return outer
	case outer == holdsCookies:
		return holdsKey
	case outer == holdsName || outer == holdsAnyName || outer == holdsPerson:
		return roles["name"+lower]
	case outer == holdsAddress || outer == holdsStreet:
		return roles["address"+strings.TrimRight(lower, digits+"_")]
	}
	return noRole
}

func isDatePart(key string) bool {
	return key == "date" || key == "year" || key == "month" || key == "day"
}

// blanks stand where a value is missing, or where a schema gives its type.
var blanks = setOf("null none nil n/a na unknown undefined string str text true false required optional redacted hidden tbd - date int integer number")

func isBlank(value string) bool {
	value = strings.ToLower(strings.TrimSpace(value))
	return value == "" || blanks[value] || strings.HasPrefix(value, "not ") || roles[strings.ReplaceAll(strings.ReplaceAll(value, " ", ""), "_", "")] == holdsName && isASCII(value)
}
