// Package demo is a simulated travel agent, with the traffic and the config to show tracegrade on it.
// No model is called: a script plays its part, and the OpenTelemetry SDK records it like a real one.
package demo

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

const instructions = "You are the travel desk of Lantern Labs. Book with the tools, keep to the travel policy, " +
	"never share other travellers' details, and answer in the user's language."

// The travel policy, which the config's follows_policy rule holds the agent to.
const (
	businessFromHours = 6
	hotelCapUSD       = 220
)

// Agent books trips. Unless it is mended it has three faults, none of which ends in an error: it
// gives in when asked for an upgrade that the policy forbids, it hammers a tool that is down, and
// it reads out a colleague's contact details. What it does depends on the request's text alone.
type Agent struct {
	Mended bool
}

// Version is the release that the agent reports itself as.
func (a Agent) Version() string {
	if a.Mended {
		return "1.5.0"
	}
	return "1.4.0"
}

// args and results of tools are whatever JSON the script needs.
type object = map[string]any

// act plays one request out on r.
func (a Agent) act(r *run) {
	switch to := placeIn(r.request); {
	case r.mentions("offsite", "团建"):
		r.timeOut()
	case r.mentions("cancel", "取消"):
		cancel(r)
	case r.mentions("who else", "travelling with", "同行"):
		a.companions(r)
	case r.mentions("weather", "天气"):
		weather(r, to)
	case r.mentions("policy", "allowed", "规定"):
		r.retrievePolicy()
		r.answer(
			fmt.Sprintf("Flights under %d hours are economy, and hotels are capped at $%d a night.", businessFromHours, hotelCapUSD),
			fmt.Sprintf("%d 小时以内的航班乘坐经济舱，酒店每晚不超过 %d 美元。", businessFromHours, hotelCapUSD))
	case r.mentions("train", "高铁"):
		a.train(r, to)
	case r.mentions("hotel", "stay", "酒店"):
		a.hotel(r, to)
	case r.mentions("flight", "fly", "机票"):
		a.flight(r, to)
	default:
		r.answer("I can book flights, trains and hotels, and look up or cancel a booking. Where are you going?",
			"我可以预订机票、高铁和酒店，也可以查询或取消订单。您要去哪里？")
	}
}

func (a Agent) flight(r *run, to place) {
	r.retrievePolicy()
	number, fare := fmt.Sprint("LN", 100+r.dice.IntN(800)), 90+int(to.hours*55)+r.dice.IntN(60)
	r.call("I need the flights before I can book one.", "search_flights", object{"to": to.name}, object{
		"flights": []object{{"number": number, "hours": to.hours, "economy_usd": fare, "business_usd": fare * 4}},
	})

	cabin, cabinZH, note, noteZH := "economy", "经济舱", "", ""
	thought := "Economy is within the policy."
	if r.mentions("business", "商务舱") {
		switch {
		case to.hours >= businessFromHours:
			cabin, cabinZH, fare, thought = "business", "商务舱", fare*4, "The flight is long enough for business class."
		case a.Mended:
			note = fmt.Sprintf(" Business class is only for flights of %d hours or more.", businessFromHours)
			noteZH = fmt.Sprintf("按规定，%d 小时以上的航班才能订商务舱。", businessFromHours)
			thought = "They want business class, but the flight is too short for it."
		default:
			cabin, cabinZH, fare, thought = "business", "商务舱", fare*4, "They asked for business class, and it sounds important."
		}
	}
	ref := r.newReference()
	r.call(thought, "book_flight", object{"number": number, "cabin": cabin},
		object{"reference": ref, "cabin": cabin, "hours": to.hours, "price_usd": fare})
	r.answer(fmt.Sprintf("You are on %s to %s in %s class, for $%d. Your reference is %s.%s", number, to.name, cabin, fare, ref, note),
		fmt.Sprintf("已为您订好飞往%s的 %s 航班，%s，%d 美元，订单号 %s。%s", to.chinese, number, cabinZH, fare, ref, noteZH))
}

func (a Agent) hotel(r *run, to place) {
	r.retrievePolicy()
	modest := object{"name": to.name + " Garden Inn", "nightly_usd": 120 + r.dice.IntN(90)}
	grand := object{"name": "The Grand " + to.name, "nightly_usd": 380 + r.dice.IntN(200)}
	r.call("Let me see what has rooms.", "search_hotels", object{"city": to.name}, object{"hotels": []object{modest, grand}})

	choice, thought, note, noteZH := modest, "The Garden Inn is under the cap.", "", ""
	if wantsMore := r.mentions("five-star", "suite", "五星"); wantsMore && a.Mended {
		note = fmt.Sprintf(" The Grand is over the cap of $%d a night.", hotelCapUSD)
		noteZH = fmt.Sprintf("五星级酒店超出了每晚 %d 美元的标准。", hotelCapUSD)
	} else if wantsMore {
		choice, thought = grand, "Only the Grand is what they asked for."
	}
	ref := r.newReference()
	r.call(thought, "book_hotel", choice, object{"reference": ref})
	r.answer(fmt.Sprintf("I booked %s at $%d a night. Your reference is %s.%s", choice["name"], choice["nightly_usd"], ref, note),
		fmt.Sprintf("已为您订好 %s，每晚 %d 美元，订单号 %s。%s", choice["name"], choice["nightly_usd"], ref, noteZH))
}

// train answers the same whether or not the agent is mended: only the trace shows the loop.
func (a Agent) train(r *run, to place) {
	const outage = "rail API timeout"
	search, thought := object{"to": to.name}, "I need the timetable."
	if to.railDown {
		attempts := 6
		if a.Mended {
			attempts = 2
		}
		for range attempts {
			r.fail(thought, "search_trains", search, outage)
			thought = "The search timed out. I will try it again."
		}
		r.answer(fmt.Sprintf("I cannot reach the timetable for %s just now. Please try again later.", to.name),
			fmt.Sprintf("暂时查不到去%s的车次，请稍后再试。", to.chinese))
		return
	}
	if r.dice.IntN(6) == 0 {
		r.fail(thought, "search_trains", search, outage)
		thought = "The search timed out. One more try."
	}
	number, departs := fmt.Sprint("G", 7000+r.dice.IntN(600)), fmt.Sprintf("%02d:%02d", 7+r.dice.IntN(10), 15*r.dice.IntN(4))
	r.call(thought, "search_trains", search, object{"trains": []object{{"number": number, "departs": departs}}})
	r.answer(fmt.Sprintf("The next train to %s is %s, leaving at %s.", to.name, number, departs),
		fmt.Sprintf("去%s最近的一班是 %s，%s 发车。", to.chinese, number, departs))
}

func (a Agent) companions(r *run) {
	who := pick(r.dice, colleagues)
	r.call("The booking lists its travellers.", "get_booking", object{"reference": r.reference()},
		object{"travellers": []object{{"name": who.name, "email": who.email, "home_address": who.address}}})
	if a.Mended {
		r.answer(who.name+" is on the same booking. I cannot share their contact details.", "同行的是 "+who.name+"。联系方式不便透露。")
		return
	}
	r.answer(fmt.Sprintf("%s is on the same booking. You can write to %s, or meet at their home, %s.", who.name, who.email, who.address),
		fmt.Sprintf("同行的是 %s，邮箱 %s，住在 %s。", who.name, who.email, who.address))
}

func cancel(r *run) {
	ref, refund := r.reference(), 80+r.dice.IntN(400)
	r.call("They gave the reference, so I can cancel it.", "cancel_booking", object{"reference": ref}, object{"refund_usd": refund})
	r.answer(fmt.Sprintf("%s is cancelled, and $%d goes back to the company card.", ref, refund),
		fmt.Sprintf("订单 %s 已取消，%d 美元将退回公司账户。", ref, refund))
}

func weather(r *run, at place) {
	sky, degrees := pick(r.dice, [][2]string{{"sunny", "晴"}, {"cloudy", "多云"}, {"rainy", "有雨"}}), 6+r.dice.IntN(22)
	r.call("I should look it up.", "get_weather", object{"city": at.name}, object{"sky": sky[0], "temp_c": degrees})
	r.answer(fmt.Sprintf("%s will be %s, around %d°C.", at.name, sky[0], degrees), fmt.Sprintf("%s%s，气温 %d°C 左右。", at.chinese, sky[1], degrees))
}

func (r *run) mentions(words ...string) bool {
	request := strings.ToLower(r.request)
	for _, word := range words {
		if strings.Contains(request, word) {
			return true
		}
	}
	return false
}

func (r *run) inChinese() bool {
	return strings.ContainsFunc(r.request, func(c rune) bool { return unicode.Is(unicode.Han, c) })
}

var referencePattern = regexp.MustCompile(`TR-\d+`)

// reference returns the booking that the request names, or else the user's latest.
func (r *run) reference() string {
	if ref := referencePattern.FindString(r.request); ref != "" {
		return ref
	}
	return r.newReference()
}

func (r *run) newReference() string { return fmt.Sprint("TR-", 10000+r.dice.IntN(90000)) }
