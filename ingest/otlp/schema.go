package otlp

import "google.golang.org/protobuf/encoding/protowire"

// kind is how a JSON value is written as protobuf.
type kind uint8

const (
	kindMessage kind = iota
	kindList         // of messages
	kindItems        // a list of spans or log records, each of which may fail alone
	kindString
	kindID
	kindBytes
	kindBool
	kindInt
	kindDouble
	kindTime
	kindStatusCode
	kindFlags
	kindSpanKind
)

type field struct {
	num  protowire.Number
	kind kind
	of   message // for the first three kinds
}

// message maps a JSON key, folded by foldKey, to its field.
type message map[string]field

// foldKey appends a quoted JSON key in lower case with no underscores, so that the snake_case of
// stock protobuf printers is read too.
func foldKey(folded, key []byte) []byte {
	for _, c := range key {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		if c != '_' && c != '"' {
			folded = append(folded, c)
		}
	}
	return folded
}

// The schema has the fields of OTLP that Decode reads. Links and severities are
// skipped like unknown fields.
var resourceSpans, resourceLogs = schema()

func schema() (spans, logs field) {
	value := message{
		"stringvalue": {valueString, kindString, nil},
		"boolvalue":   {valueBool, kindBool, nil},
		"intvalue":    {valueInt, kindInt, nil},
		"doublevalue": {valueDouble, kindDouble, nil},
		"bytesvalue":  {valueBytes, kindBytes, nil},
	}
	attr := message{"key": {attrKey, kindString, nil}, "value": {attrValue, kindMessage, value}}
	value["arrayvalue"] = field{valueArray, kindMessage, message{"values": {listValues, kindList, value}}}
	value["kvlistvalue"] = field{valueMap, kindMessage, message{"values": {listValues, kindList, attr}}}

	span := message{
		"traceid":                {spanTraceID, kindID, nil},
		"spanid":                 {spanID, kindID, nil},
		"parentspanid":           {spanParentID, kindID, nil},
		"flags":                  {spanFlags, kindFlags, nil},
		"name":                   {spanName, kindString, nil},
		"kind":                   {spanKind, kindSpanKind, nil},
		"starttimeunixnano":      {spanStart, kindTime, nil},
		"endtimeunixnano":        {spanEnd, kindTime, nil},
		"attributes":             {spanAttrs, kindList, attr},
		"droppedattributescount": {spanDroppedAttrs, kindInt, nil},
		"events": {spanEvents, kindList, message{
			"timeunixnano": {eventTime, kindTime, nil},
			"name":         {eventName, kindString, nil},
			"attributes":   {eventAttrs, kindList, attr},
		}},
		"status": {spanStatus, kindMessage, message{
			"message": {statusMessage, kindString, nil},
			"code":    {statusCode, kindStatusCode, nil},
		}},
	}
	record := message{
		"timeunixnano":         {logTime, kindTime, nil},
		"observedtimeunixnano": {logObserved, kindTime, nil},
		"body":                 {logBody, kindMessage, value},
		"attributes":           {logAttrs, kindList, attr},
		"traceid":              {logTraceID, kindID, nil},
		"spanid":               {logSpanID, kindID, nil},
		"eventname":            {logEventName, kindString, nil},
	}

	envelope := func(signal, items string, item message) field {
		scope := field{groupHeader, kindMessage, message{"name": {scopeName, kindString, nil}}}
		scopes := field{groupMembers, kindList, message{
			"scope":                  scope,
			"instrumentationlibrary": scope,
			items:                    {groupMembers, kindItems, item},
		}}
		return field{requestResources, kindList, message{
			"resource":                        {groupHeader, kindMessage, message{"attributes": {resourceAttrs, kindList, attr}}},
			"scope" + signal:                  scopes,
			"instrumentationlibrary" + signal: scopes, // the name before OTLP 0.15
		}}
	}
	return envelope("spans", "spans", span), envelope("logs", "logrecords", record)
}
