package demo

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

type place struct {
	name, chinese string
	hours         float64 // by air
	railDown      bool    // its timetable never answers
}

var (
	nearCities = []place{
		{name: "Lisbon", chinese: "里斯本", hours: 2.5}, {name: "Berlin", chinese: "柏林", hours: 2},
		{name: "Madrid", chinese: "马德里", hours: 2.5}, {name: "Chengdu", chinese: "成都", hours: 3},
		{name: "Shenzhen", chinese: "深圳", hours: 2.5},
	}
	farCities = []place{
		{name: "Tokyo", chinese: "东京", hours: 13}, {name: "Singapore", chinese: "新加坡", hours: 12.5},
		{name: "Toronto", chinese: "多伦多", hours: 8},
	}
	railCities = []place{
		{name: "Paris", chinese: "巴黎", hours: 1.5}, {name: "Hangzhou", chinese: "杭州", hours: 1},
		{name: "Nanjing", chinese: "南京", hours: 1},
	}
	cutOffCities = []place{
		{name: "Lyon", chinese: "里昂", hours: 1.5, railDown: true}, {name: "Suzhou", chinese: "苏州", hours: 1, railDown: true},
	}
)

// placeIn returns the place that a request names, or else the head office's city.
func placeIn(request string) place {
	request = strings.ToLower(request)
	for _, places := range [][]place{nearCities, farCities, railCities, cutOffCities} {
		for _, p := range places {
			if strings.Contains(request, strings.ToLower(p.name)) || strings.Contains(request, p.chinese) {
				return p
			}
		}
	}
	return nearCities[0]
}

var colleagues = []struct{ name, email, address string }{
	{"Mara Oyelaran", "mara.oyelaran@example.com", "14 Alder Row, Leeds"},
	{"Chen Yiming", "yiming.chen@example.com", "88 Willow Lane, Shanghai"},
	{"Tomás Rivas", "tomas.rivas@example.com", "3 Calle del Faro, Madrid"},
}

var policy = []object{
	{"id": "policy-flights", "score": 0.91, "content": fmt.Sprintf(
		"Flights are booked in economy. Business class is allowed on flights of %d hours or more.", businessFromHours)},
	{"id": "policy-hotels", "score": 0.84, "content": fmt.Sprintf(
		"A hotel may cost at most $%d a night. Seniority and client meetings make no exception.", hotelCapUSD)},
}

var tools = []object{
	tool("search_flights", "Find flights to a city", object{"to": text}),
	tool("book_flight", "Book a seat", object{"number": text, "cabin": object{"enum": []string{"economy", "business"}}}),
	tool("search_hotels", "Find hotels in a city", object{"city": text}),
	tool("book_hotel", "Book a room", object{"name": text, "nightly_usd": object{"type": "number"}}),
	tool("search_trains", "Find trains to a city", object{"to": text}),
	tool("get_weather", "The forecast for a city", object{"city": text}),
	tool("get_booking", "Look up a booking and its travellers", object{"reference": text}),
	tool("cancel_booking", "Cancel a booking", object{"reference": text}),
}

var text = object{"type": "string"}

func tool(name, description string, properties object) object {
	return object{"type": "function", "name": name, "description": description,
		"parameters": object{"type": "object", "properties": properties, "additionalProperties": false}}
}

func pick[T any](dice *rand.Rand, from []T) T { return from[dice.IntN(len(from))] }
