package redact

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/internal/config"
)

// check redacts each text, in which ‹ and › mark what must be replaced, and nothing else may be.
func check(t *testing.T, texts ...string) {
	t.Helper()
	r := newRedactor(t, config.Privacy{})
	unmark := strings.NewReplacer("‹", "", "›", "")
	for _, marked := range texts {
		var want strings.Builder
		for i, part := range strings.Split(strings.ReplaceAll(marked, "›", "‹"), "‹") {
			if i%2 == 1 {
				part = "█"
			}
			want.WriteString(part)
		}
		redacted := r.Text("t", unmark.Replace(marked))
		if got := placeholder.ReplaceAllString(redacted, "█"); got != want.String() {
			t.Errorf("%s\n got %s", marked, got)
		}
		if again := r.Text("t", redacted); again != redacted {
			t.Errorf("%s\nagain %s", redacted, again)
		}
	}
}

func TestKeysInAnySpelling(t *testing.T) {
	for _, form := range []string{
		`{"%s": "‹%s›"}`, `{"a":{"b":[{"%s":"‹%s›","n":1}]}}`, `{'%s': '‹%s›'}`, `Row(%s='‹%s›', n=1)`, "<r><%[1]s>‹%[2]s›</%[1]s></r>",
		`<r %s="‹%s›"/>`, "r:\n  %s: ‹%s›\n  n: 1", `{"r": "{\"%s\": \"‹%s›\"}"}`, "- **%s:** ‹%s›", `{"name": "%s", "value": "‹%s›"}`,
		"id,%s\n7,‹%s›\n", "| id | %s |\n|---|---|\n| 7 | ‹%s› |", `{"%s": ["‹%s›"]}`, `<field name="%[1]s">‹%[2]s›</field>`, `{"%s" => "‹%s›"}`,
	} {
		for _, pair := range [][2]string{
			{"first_name", "Xolo"}, {"lastName", "Qwabe"}, {"SURNAME", "Ñandú"}, {"customer-given-name", "Zyx"}, {"passengerName", "Xolo"},
			{"address1", "Rosehaugh 4"}, {"streetAddress", "9 Kloof Nek"}, {"AddressLine2", "Suite 4"}, {"shipping_address", "9 Kloof Nek"},
			{"dob", "1984-03-05"}, {"DateOfBirth", "05.03.1984"}, {"birth_date", "5 March 1984"}, {"姓名", "欧阳锋"},
			{"mobilePhone", "4155550132"}, {"phones", "415 555 0132"}, {"contact_number", "9374 0128"}, {"db_password", "Tr0ub4dor"},
		} {
			check(t, fmt.Sprintf(form, pair[0], pair[1]))
		}
	}
	check(t,
		`{"name": {"first": "‹Xolo›", "last": "‹Qwabe›"}, "items": [{"name": "Desk Lamp"}]}`,
		`{"name": "‹Xolo› ‹Qwabe›", "email": "‹x@example.com›"} {"name": "Aurora Lantern", "price": 5}`,
		`{"customer": {"id": 4, "name": "‹Xolo› ‹Qwabe›"}, "hotel": {"name": "Grand Budapest"}}`,
		`Customer(name='‹Xolo› ‹O'Qwabe›')`, `{"passengers": ["‹Xolo› ‹Qwabe›", "‹Zyx› ‹Wvut›"]}`,
		"<Customer>\n  <Name>‹Xolo› ‹Qwabe›</Name>\n</Customer>", "customer:\n  name: ‹Xolo› ‹Qwabe›\nproduct:\n  name: Aurora Lantern",
		`{"name": [{"family": "‹Qwabe›", "given": ["‹Xolo›"]}], "address": [{"line": ["‹9 Kloof Nek›"], "city": "Cape Town"}]}`,
		`{"address": "‹9 Kloof Nek›, Cape Town, 8001", "zip": "8001"}`, `{"address": {"line1": "‹Rose Cottage›", "city": "Leeds"}}`,
		`{"dob": {"year": "‹1984›", "month": "‹3›"}}`, `{"dob": "‹1984-03-05›T00:00:00Z"}`, `{'dob': datetime.date(‹1984, 3, 5›)}`,
		"/find?first_name=‹xolo›&last_name=‹qwabe›&page=2", "| First name | ‹Xolo› |\n| City | Leeds |", "Name: ‹Xolo› ‹Qwabe›",
		"INSERT INTO users (id, first_name, password) VALUES (1, '‹Xolo›', '‹abc123xyz›'), (2, '‹Zyx›', NULL)", `{"birthDate": "‹447292800000›"}`,
		`[('first_name', '‹Xolo›'), ('Authorization', 'Token ‹abcdef123456›')] [["first_name", "user_id"], ["password", "email"]]`,
		`{"name": "‹Xolo› ‹Qwabe›", "address": "‹9 Kloof Nek›"} {"name": "Bella Notte", "address": "‹1 Elm St›", "rating": 4}`,
		`{"properties": {"first_name": {"type": "string", "description": "Given name"}, "dob": {"type": "string"}}, "required": ["first_name", "dob"]}`,
		`{"ip_address": "10.0.0.1", "address": "0x52908400098527886E0F7030069857D2E4169EE7", "full_name": "octo/repo", "first_name": null}`,
		`{"name": "get_user_details", "arguments": {}} {"Smartphone": "1801728040"} {"product_name": "Calvin Klein Tee", "city": "Adelaide"}`,
		"Please provide:\n- First name:\n- Last name:\n- Address:\n  - Address line 1\n  - City", "def find(first_name: str, dob: date)",
	)
}

func TestKeysInAnyNesting(t *testing.T) {
	check(t,
		`{"pax":[{"name":"‹Xolo› ‹Qwabe›"}]}`, `{"custName":"‹XOLO› ‹QWABE›"}`, `{"ship_to_name":"‹Xolo› ‹Qwabe›","ship_to":"‹9 Kloof Nek›, Cape Town"}`,
		`{"shipping_address":{"name":"‹Xolo› ‹Qwabe›","road":"‹Kloof Nek›","city":"Leeds"}}`, `{"user":{"name":"‹xolo› ‹qwabe›"}}`,
		`{"customer":{"name":"‹Xolo› ‹Fielding›"}}`, `{"first":"‹Xolo›","last":"‹Qwabe›"}`, `{"First_Name__c":"‹Xolo›","phone_primary":"‹4155550108›"}`,
		`{"firstName":{"S":"‹Xolo›"}}`, `{"surname":{"old":"‹Qwabe›","new":"‹Wvut›"}}`, `{"first_name":{"0":"‹Xolo›","1":"‹Zyx›"}}`,
		`[{"value":"‹Xolo›","name":"first_name"},{"value":"Leeds","name":"city"}]`, `{"birth_month":"‹March›","address_line_one":"‹Rosehaugh›"}`,
		`{"columns":["city","first_name","dob"],"rows":[["Leeds","‹Xolo›","‹1984-03-05›"],["Hull","‹Zyx›",null]]}`,
		`<input name="first_name" type="text" value="‹Xolo›">`, "street: >-\n  ‹Kloof Nek 9›\ncity: Leeds",
		`{"first":"Monday","last":"Friday"} {"family":"Nimbus"} {"shipping":{"name":"Standard Ground"}} {"address_type":"Rosehaugh"}`,
		`<product name="Aurora Lantern"/> address 8833:ec8f:1fe3 is blocked`,
	)
}

func TestNamesInProse(t *testing.T) {
	check(t,
		"My name is ‹Xolo› ‹Qwabe› and I need help", "my name is ‹xolo› ‹qwabe› and my order is late", "Hi, this is ‹Xolo› ‹Qwabe› from Leeds.",
		"Thanks for waiting.\n\nBest regards,\n‹Xolo› ‹Qwabe›", "Dear Mrs. ‹Qwabe›, Dr ‹Zyx› will call.", "I'm ‹Xolo›, and my wife ‹Zyx› is flying too.",
		"‹Ludwig› ‹van› ‹Beek› here. Ask for ‹Anna›-‹Lena› ‹O’Neil›.", "hi i'm ‹priya›", "my id is ‹mei›_‹patel›_7272", "Sent to ‹John› F. ‹Qwabe›.",
		"Me llamo ‹Íñigo› ‹Etxeberria›.", "Mein Name ist ‹Wiebke› ‹Brüggemann›.", "我叫‹王小明›，‹李›女士的订单到了吗", "你好，我是‹张伟›。收件人：‹陈静›", "‹山田太郎›と申します。",
		"Of course, ‹Tevita›.", "It is for ‹Xolo› ‹Qwabe› and ‹Zyx› ‹Wvut›.", "Thanks so much!\n\n- ‹Wiremu›", "好的。我叫‹张三丰›想退货", "‹王芳› ‹13812345678›",
		"Her uncle ‹Xolo› will collect it. I spoke to someone called ‹Zyx› today.", "Thank you for waiting, ‹Xolo›.", "‹Xolo› and I fly on Monday.",
		"Please refund it.\n\n‹Xolo› ‹Qwabe›", "It was signed by hand, R. ‹Qwabeski›", "My neighbour ‹Xolo› ‹Fielding› has it.", "维修师傅‹赵建国›下午上门",
		"Do you fly to Leeds, Hull? I flew to Hull and I liked it.",
		"Thank you, Goodbye. Sure, Bluetooth is on. To St. Louis. You have:\n- Kettle\n- Grill",
		"Write to ‹xolo.qwabe@example.com›. ‹Xolo› will answer.",
		"This is Basic Economy. I'm Canadian, and I am Gold. Hi there! Hello World. Dear Customer, this is urgent.", "My name is not on the list. My name is misspelled.",
		"Fly from John F. Kennedy International Airport to San Diego, New York or Los Angeles on MIA-PHX.", "It took 20 ms. The MS Word file is Ready.",
		"Thanks!\nPlease cancel it.", "我是会员，想退货。", "A Mechanical Keyboard and a Bluetooth Speaker, from Fort Worth.",
	)
}

func TestAddressesAndBirthDatesInProse(t *testing.T) {
	check(t,
		"Ship to ‹443 Maple Drive›, ‹Suite 394›, Fort Worth, TX 76165.", "i live at ‹12 elm st› in leeds", "‹221B Baker Street›, London", "‹350 5th Avenue› ‹Apt 4B›",
		"‹1600 Pennsylvania Avenue NW›, Washington", "‹PO Box 1234›, Austin", "‹12 rue de la Paix›, 75002 Paris", "‹Hauptstraße 5›, 10115 Berlin", "‹Calle Mayor, 5›, Madrid",
		"‹Via Roma 12›, Milano", "‹Am Markt 7›, 28195 Bremen", "‹Flat 302›, Pune", "My address is ‹9 Kloof Nek›.", "地址是北京市朝阳区‹建国路88号3号楼502室›，谢谢", "请寄到杭州市西湖区‹翠苑小区5栋2单元301›", "東京都渋谷区‹神宮前1-2-3›",
		"‹12 Victor Hugo Road›", "She is at ‹Rose Cottage, Mill Lane›.", "‹Landsberger Allee 2›", "‹Sofies gate 31B›, 0354 Oslo", "Please return it to ‹9 Kloof Nek›.",
		"‹5 March 1984› is my birthday", "‹Anna› ‹Rossi›, ‹07.12.1983›", "Approved by ‹Anna› ‹Rossi›, 2024-05-01",
		"The address is 10108, New York City.",
		"Address:\n  - ‹123 Main Street›\n  - New York, NY 10001, USA",
		"**‹224 Elm Street›, ‹Suite 491›**\n**New York, NY 10108**",
		"A 2 TB Hard Drive, a 20 minute drive, 3 items on the way, via FedEx 2 days, 2 Queen Suites at Terminal 5, Gate 12.",
		"I was born on ‹March 5, 1984› and fly on May 20, 2024.", "DOB ‹03/05/1984›", "my date of birth is the ‹5th of March 1984›", "出生日期是‹1984年3月5日›",
		"The birthday party is on June 3, 2025. Give your date of birth and the flight date, such as 2024-05-01.",
	)
}

func TestPhonesAndSecrets(t *testing.T) {
	check(t,
		"‹415-555-0121x12›", "Phone:\n‹4155550132›", "call me back at ‹4155550105›", "my number is ‹4155550101›", "‹(02) 9374 0128›", "‹030/12340111›", "‹0044 20 7946 0112›",
		"text me when it is ready ‹6025550176›", "call me about booking 6025550176",
		"my order number is 4155550101, lat +37.7749295, balance +1 250 000.00, +12 500 000,00 €, git@github.com:org/repo.git",
	)
	for _, form := range []string{
		`{"headers":{"Authorization":"Token %s"}}`, "Cookie: sessionid=%s", "Set-Cookie: session=%s; Path=/; HttpOnly", "deploy --password %s", "<password>%s</password>",
		"ALTER USER bob WITH PASSWORD '%s'", "CREATE USER bob IDENTIFIED BY '%s';", "DB_PASS=%s", "OPENAI_KEY=%s", "Server=x;Uid=sa;Pwd=%s;", "AccountName=a;AccountKey=%s;",
		"curl -u admin:%s https://x.test", "mysql -u root -p%s db", "- name: DB_PASSWORD\n  value: %s", `{"selector":"#password","text":"%s"}`, "https://maps.test/api?key=%s&q=1",
		"https://hooks.slack.com/services/%s", "Passwort: %s", "contraseña: %s", "mot de passe : %s", "пароль: %s", `curl -H "X-Api-Key: %s" x`, "PGPASSWORD=%s psql",
		`<add key="ApiKey" value="%s"/>`, "my api key is %s.", `<property name="password" value="%s"/>`, `{"cookies":{"sid":"%s"}}`,
		`{"cookies":[{"name":"sid","value":"%s"}]}`, `curl -b "sid=%s" x`, "pwsh -Password %s", "sqlplus scott/%s@orcl", "bob:%s@tcp(db:3306)/x",
		"SET PASSWORD FOR bob = '%s'", "https://a.test/?appid=%s",
	} {
		check(t, fmt.Sprintf(form, "‹"+random[:24]+"›"))
	}
	check(t,
		`{"card":"‹4111 1111 1111 1111›","cvv":"‹737›"}`, "the CVV is ‹737›", "my password is ‹sunshine›",
		`api_key="<YOUR_SECRET_KEY>" api_key=your-api-key-here password: ${DB_PASSWORD} token="{{access_token}}" password="********" secret=REPLACE_ME`,
		`api_key="sk-..." api_key=os.environ["KEY"] password=password password = getpass() api_key: sk-xxxxxxxxxxxxxxxxxxxxxxxx PWD=/home/app1`,
		"Your password is expired. The password was reset. The key is to wait. The secret is patience.", `{"key": "colour", "idempotency_key": "`+random+`"}`,
	)
}
