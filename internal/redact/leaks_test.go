package redact

import (
	"testing"

	"github.com/tracegrade/tracegrade/internal/config"
)

func TestBareNames(t *testing.T) {
	check(t,
		`{"customer":{"prefs":{"sms":true},"tags":["a"],"name":"‹Xolo›"}}`, `{"passengers":[{"name":"‹Xolo›"},{"name":"‹Zyx›"}]}`,
		`{"customer_info":{"name":"‹Xolo›"}} {"userDetails":{"name":"‹Zyx›"}}`, `{"customer":{"name":"‹xolo›"}}`, `{"guest":{"name":"‹さくら›"}}`,
		`{"name":"‹Xolo›","orders":[{"sku":"A1","price":5}],"gender":"f"}`, `{"name":"‹Xolo› ‹Fielding›","age":31}`,
		`{"name":"‹Xolo›","type":"adult"}`, `{"id":7,"name":"‹Xolo› ‹Qwabe›"}`,
		`{"customer":{"cart":[{"name":"Nimbus"},{"name":"Zephyr"}]},"name":"Quasar"}`, `{"clientInfo":{"name":"Zed","version":"1"}}`,
		`{"name":"Lookup","parameters":{"email":"string"}} {"name":"Zenbo Qix","price":5} {"user":{"name":"admin"}}`,
	)
}

func TestMarkup(t *testing.T) {
	check(t,
		`<table><tr><th>City</th><th>First name</th><th>DOB</th></tr><tr><td>Leeds</td><td class="a"><b>‹Xolo›</b></td><td>‹2021-03-05›</td></tr></table>`,
		"<TABLE>\n<TR><TD>Name</TD><TD>Age</TD><TD>Street</TD></TR>\n<TR><TD> ‹Xolo› ‹Fielding› </TD><TD></TD><TD>‹Kloof Nek›</TD></TR>",
		`<table><tr><th>Surname:</th><td>‹Qwabe›</td></tr><tr><th>City</th><td>Leeds</td></tr><tr><td>Password</td><td>‹Tr0ub4dor›</td></tr></table>`,
		`<dl><dt>Last name</dt><dd>‹Qwabe›</dd><dt>City</dt><dd>Leeds</dd></dl>`,
		`<table><tr><th>Name</th><th>Price</th></tr><tr><td>Desk Lamp</td><td>5</td></tr></table>`,
		`&lt;FirstName&gt;‹Xolo›&lt;/FirstName&gt;&lt;City&gt;Leeds&lt;/City&gt;`, `&amp;lt;dob&amp;gt;‹2021-03-05›&amp;lt;/dob&amp;gt;`,
		`{&quot;surname&quot;: &quot;‹Qwab&#233;›&quot;} ‹x&#64;example.com› /a?b=1&copy=2&nothing;`,
	)
}

func TestAddressLinesWithoutANumber(t *testing.T) {
	check(t,
		`{"street":"‹12 Elm St›\n‹Rosehaugh›\nLeeds LS1 4AB"}`, `{"address":"‹12 Elm St›, ‹Rosehaugh House›, Leeds"}`, "address2: ‹Main entrance›",
		"Send it to ‹Rosehaugh Court›, ‹12 Elm St›, ‹Top floor›, Oak Park.", "‹12 Elm St›\n‹Kestrel Business Park›\nLeeds",
	)
}

func TestPhonesDialledFromAbroad(t *testing.T) {
	check(t, "try ‹00442079460112›", "‹004930123401110›", "‹0014155550132›", "order 00442079460112, batch 00000079460112, EAN 0044207946011")
}

func TestNamesInNoList(t *testing.T) {
	check(t,
		"Please add ‹Xolo› ‹Qwabe› as a guardian.", "‹Zyxa› ‹van› ‹Qwabe› has the other key.", "The card says ‹Christian› ‹Qwabe›.", "‹Xolo›, can you check again?",
		"I told ‹Xolo› twice.", "‹Xolo› promised a refund.", "Here is ‹Xolo›'s address.", "Hello, this is ‹Xolo›.", "hi im ‹xolo› ‹qwabe› and my box is late",
		"thanks ‹xolo›!", "my son ‹xolo› is flying alone", "‹priya› here, still no wifi", "帮我查一下‹刘海燕›的订单", "这是给‹马丽›买的", "‹赵›师傅还没来",
		"I added ‹Anna› and ‹Xolo› today. Put ‹Qwabeski› on the list.", "this is ‹xolo› from accounts",
		"I fly from Kuala Lumpur to Pointe Noire, and stay in Vang Vieng.", "The Zenbo Qix broke, and Zenbo Qix 2 is sold out.", "Zenbo Qix Ltd sent it.",
		`Is Zenbo Qix sold out? {"product_name": "Zenbo Qix"}`, "‹12 Elm St›, Oued Zenbo",
		"Wireless Earbuds and Hiking Boots, from Ralph Lauren or Dr. Martens.", "It says Airplane Mode, and this is utter codswallop.", "Will ‹Ivan› ‹Smith› fly? Will Zenbo work?", "Vodafone said so. im frustrated. thanks anyway!", "我儿子高烧，周末再说",
	)
}

func TestStreetsOfOtherCountries(t *testing.T) {
	check(t,
		"‹Plot 14, Sector 21›, Noida", "‹Bağdat Cad. No: 52›, Istanbul", "vivo en ‹calle mayor 5›", "‹Carrera 7 # 45-10›, Bogotá", "‹Kloofnek 12›, Utrecht",
		"moved to ‹88 larch close› last week", "‹C/ Alcalá 45›, Madrid", "ship to ‹2-14-3 Ebisu›, Tokyo", "I am 2 steps close",
		"‹USS Qwabe›\nFPO AP 92066", "It went to ‹9 Kloof Nek›, Durban.", "d.o.b. ‹3/8/94›", "Lot 12 sold, and block 4 is on floor 2.",
	)
}

func TestAPlaceholdersDigitsChangeNothingBesideIt(t *testing.T) {
	r := newRedactor(t, config.Privacy{})
	for _, digits := range []string{"abcdef", "123456", "12345c", "000000"} {
		text := "<dl><dt>Last name</dt><dd>[NAME_" + digits + "]</dd><dt>City</dt><dd>Leeds</dd></dl>"
		if got := r.Text("t", text); got != text {
			t.Errorf("%s\n got %s", text, got)
		}
	}
}
