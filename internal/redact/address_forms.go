package redact

import "regexp"

// This file has the words and patterns of which addresses are made.

const (
	streetTypes          = "street st avenue ave road rd boulevard blvd lane ln drive dr parkway pkwy highway hwy crescent terrace broadway pde tce gdns"
	ambiguousStreetTypes = `way place pl court ct circle cir square sq trail trl close gardens grove row walk mews parade plaza alley loop
		pike crossing heights hill hills park path ridge run view vista point cove creek meadow meadows manor green quay wharf rise gate
		turnpike expressway freeway esplanade circuit cres ter landing commons estate estates bend marg nagar
		cl glen hollow vale croft fields wynd brae promenade concourse causeway spur trace knoll springs oaks woods lea colony layout
		singel chase drove garth mead`
	leadingStreetTypes = `rue avenue av avda avenida boulevard bd allee chemin impasse quai place route calle carrera carrer paseo plaza
		camino rua travessa praca alameda estrada via viale piazza corso vicolo largo ul ulica aleja strada jalan jl lorong soi cra ctra carretera calzada privada pasaje passeig rambla ronda
		rodovia piazzale lungomare contrada rte bulevar bulevardul calea ulitsa prospekt vul namesti odos leoforos duong вул ул улица проспект`
	units = "apt apartment suite ste unit flat house box"
)

// streetEndings close a street's name in the languages that put the house number last.
var streetEndings = []string{"straße", "strasse", "str", "weg", "gasse", "platz", "allee", "damm", "ufer", "straat", "laan", "gracht", "plein",
	"kade", "vej", "vejen", "gade", "gatan", "vagen", "veien", "vegen", "gata", "katu", "utca", "ulitsa", "caddesi", "sokak", "ulica", "cesta", "straeti", "vegur", "braut", "ntie", "kuja",
	"chaussee", "graben", "steig", "pfad", "dijk", "singel", "dreef", "steeg", "vei", "stigen", "torget", "polku", "iela", "gatve", "trida", "korut", "fasor", "sokagi", "bulvari", "stræti", "stræde"}

// notInStreetNames tells "2 TB Hard Drive" and "a 20 minute drive" from addresses.
var notInStreetNames = setOf(`gb tb mb hard flash usb ssd hdd thumb disk external portable google wheel test minute minutes min mins hour hours
	day days mile miles km star stars inch x pm am items people decimal week weeks month months year years
	piece seater inch foot ft sq percent percentile factor grid terminal montag dienstag mittwoch donnerstag freitag samstag sonntag jahr`)

const (
	houseNumber = `\d{1,5}(?:[A-Za-z]\b|\b)(?:[-/]\d{1,4}[A-Za-z]?\b)?`
	capitalised = `\p{Lu}(?:\.|[\pL'-]*)`
	streetName  = `(?:(?:d[aeiou]s?|del|della|dei|la|las|los|le|l'|d') ?|` + capitalised + ` ){0,5}` + `\p{Lu}[\pL'-]*`
	// buildingLine is a line of an address that has no number.
	buildingLine = `(?:\p{Lu}[\pL']+ ){1,3}(?:Cottages?|House|Farm|Lodge|Barn|Villas?|Building|Towers?|Court|Mansions|Apartments|Residency|Estate|Cent(?:re|er)|Complex|Wing|Annexe?|Block|(?:Business|Science|Retail) Park)` +
		`|(?i:(?:ground|first|second|third|top|lower|upper|basement|garden|rear) (?:floor(?: flat)?|flat|unit|apartment)|penthouse)`
	unitPattern = `(?i:(?:apt|apartment|suite|ste|unit|flat|floor|fl|room|rm|building|bldg|house no|level|tower)\b\.? ?#?|#) ?(?:[A-Za-z]?-?\d{1,5}(?:-?[A-Za-z])?|[A-Z])\b`
)

var (
	direction      = regexp.MustCompile(`^ (?:[NS][EW]|[NSEW]|North|South|East|West)\b(?:[,.\n"]|$)`)
	unitAfter      = regexp.MustCompile(`^\.?,?\s{1,3}(` + unitPattern + `|\d{1,2}(?:st|nd|rd|th) (?i:floor))`)
	buildingAfter  = regexp.MustCompile(`^\.?(?:, ?|,?\r?\n *)(` + buildingLine + `)(?:[,.\r\n"'<]|$)`)
	buildingBefore = regexp.MustCompile(`(?:^|[\n"'>]|[:,] |\b[a-z]+ )(` + buildingLine + `|` + unitPattern + `|(?:Shop|Lot|Erf|Plot|Villa|Office) \d{1,4}[A-Z]?)(?:, |,?\r?\n)$`)
	unitAlone      = regexp.MustCompile(`^` + unitPattern)
	postBox        = regexp.MustCompile(`(?i)\b(?:p\.? ?o\.?|post office|(?:psc|unit) \d+,?) box #?\d{1,6}\b`)
	nameAndNumber  = regexp.MustCompile(`^\.? (` + streetName + `)(,? (?:n[º°o.]{1,2} ?|#)?` + houseNumber + `)?`)
	// anyNameAndNumber is in lower case or a number, so it counts only after a type that has no other meaning.
	anyNameAndNumber = regexp.MustCompile(`^\.? ((?:(?:d[aeiou]s?|del|la|las|los) ){0,2}(?:\pL{3,}|\d{1,3}[A-Za-z]?\b))(,? (?:n[º°o.]{1,2} ?|# ?)?` + houseNumber + `)?`)
	plainStreetTypes = setOf("rue calle carrera avenida rua viale piazza jalan lorong ulica")
	numberBefore     = regexp.MustCompile(`\b` + houseNumber + `(?: bis)?,? $`)
	numberAfter      = regexp.MustCompile(`^\.? ` + houseNumber)
	leadsToStreet    = regexp.MustCompile(`(?:address(?: is| to| with)?:?|address\? it(?: i|')s|meet (?:me|you|us) at|(?:pick|drop)s? (?:me|you|us) (?:up|off) at|(?:live|lives|lived|living|reside|resides|residing|located) (?:at|on)|` +
		`(?:ship|shipped|deliver|delivered|send|sent|mail|moved|moving)(?: it| them| this| one)? to|(?:taxi|cab) (?:to|from)):? $`)
	numberAndPostcode = regexp.MustCompile(`^( \d{1,3}[A-Za-z]?)(?:, ?|\r?\n)(?:\d{5}|\d{4}(?: ?[A-Z]{2})?|\d\d-\d{3}|\d{3} \d\d) \p{Lu}\p{Ll}`)
	// mayLeadToStreet is enough before a street whose number comes first.
	mayLeadToStreet = regexp.MustCompile(`(?:\b(?:is|am|are|'m|'re|'s|staying|office|house|property|meter) at|(?:place|flat|house|home) is|\b(?:ship|deliver|sen[dt]|mail|post|return|forward|bring|come|go)\w*(?: \w+){0,4} to):? $`)
	houseName       = regexp.MustCompile(`(?:\p{Lu}\pL+ ){1,3}(?:Cottage|House|Farm|Lodge|Barn|Villa|Rectory), (?:\p{Lu}\pL+ ){1,2}$`)
	postcode        = regexp.MustCompile(`^ ?[A-Z]{2} \d{4,5}\b`)
	cityLine        = regexp.MustCompile(`^[^\n]*(?:\d{5}|\d{4} \p{Lu}|\b[A-Z]{1,2}\d\w? \d[A-Z])`)
	// plot is an address by block and lot, as in India, Singapore and East Africa.
	plot     = regexp.MustCompile(`^(?i:(?:plot|blk|block|lot|house|villa|door|h\.? ?no)\b\.? ?(?:no\.? ?)?)[A-Z]?-?\d[\w/-]{0,7}(?:,? (?i:sector|phase|lot|block|street|road) \d\w{0,3})+`)
	navyShip = regexp.MustCompile(`\bUS(?:S|NS|NV|CGC) [\pL '-]{2,30}[, \r\n]+$`)
	// streetBeforeNo is Turkish: "Bağdat Cad. No: 5".
	streetBeforeNo = regexp.MustCompile(`(?:\p{Lu}\pL+ ){1,3}(?:Cad|Cd|Sok|Sk|Bulv|Blv)\pL*\.? $`)
	numberAfterNo  = regexp.MustCompile(`^[:. ]{1,3}` + houseNumber)
	plotWords      = setOf("plot blk block lot villa door h house")
	// afterLead is any short line that starts with a number, which counts only where an address is announced.
	afterLead     = regexp.MustCompile(`^\d{1,5}(?:[A-Za-z]|(?:[-/]\d{1,4}){1,2})?(?: \pL[\pL'.-]*){1,4},`)
	announced     = regexp.MustCompile(`(?:address(?: is| to)?:?|live at|(?:ship|deliver)(?: it)? to) $`)
	spanishStreet = regexp.MustCompile(`^[Cc]/ ?` + streetName + `,? ` + houseNumber)
	lowerCaseVia  = regexp.MustCompile(`^via(?: \pL+){1,3},? ` + houseNumber)
	streetFollows = regexp.MustCompile(`^\.? (?:street\b|St\.)`)
	livesOn       = regexp.MustCompile(`(?:liv(?:e|es|ing) (?:on|at|in)|(?:house|flat|home|we're|i'm|im|i am|we are) on) .?$`)
	cityFollows   = regexp.MustCompile(`^(?:,|,?\n) ?(?:\d{4,5} \p{Lu}|(?:` + capitalised + `,?\s+){1,4}(?:\d{5}\b|[A-Z]{1,2}\d\w? \d[A-Z]))`)
	anyStreet     = regexp.MustCompile(`^(?:` + houseNumber + `,? ` + streetName + `(?: \d{1,3}\b)?|` + streetName + ` \d{1,4}[A-Za-z]?\b)`)
)
