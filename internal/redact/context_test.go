package redact

import "testing"

func TestOneWordThatASentenceTreatsAsAPerson(t *testing.T) {
	check(t,
		"Can you put ‹Grace› on the booking too?", "‹June› is my mother.", "No worries ‹Pat›, it is sent.", "‹Xolo› has joined the chat",
		"Is ‹Xolo› still there? She sorted it.", "Please take ‹Zyxa› off the policy.", "Let ‹Zyxa› know.", "‹Zyxa› quoted me that price.",
		"The lease is in ‹Zyxa›'s name.", "Refund it to ‹Zyxa›'s card.", "Transferring you to ‹Xolo› now.", "It was meant for a K. ‹Qwabe› in Durban.",
		"The kids are ‹Anna›, ‹Zyxa› and ‹Xolo›.", "Thanks in advance,\n‹Wren› ‹Castle›", "Ticket shows ‹QWABE›/‹XOLO› MR", "Sgt ‹Qwabe› has it.",
		"Mark it as delivered. Bill me later, I hope that is fine.", "Grace period is 10 days.", "Click Mark as read.", "Pay my Bill online.",
		"Copay paid at the desk was $30.", "Earlier calls of the run count.", "My mum takes Zenbrix and she is fine.", "Zenbo's website is down.",
		"Take vitamin D. Zenbrix helps too.", "Hello,\nRefund", "Add Zenbo to my plan.",
	)
}

func TestNamesInNoListByTheirSpelling(t *testing.T) {
	for word, want := range map[string]bool{"Kamarisha": true, "Oluwakanmi": true, "Dobroslava": true, "Checkpoint": false, "Smartplug": false, "Anna": false} {
		if isSpelledLikeName(word) != want {
			t.Errorf("%s: want %t", word, want)
		}
	}
	check(t, "I think ‹Dobroslava› fitted it.", "Is there a parcel for ‹Kamarisha›?", "I chose Kamarisha over the grey one.", "Is there a parcel for Smartplug?",
		"I cannot reach the timetable for Kamarisha just now.", "The ticket is for Kamarisha.", "I think Kamarisha has flooded.")
}

func TestNamesInLowerCase(t *testing.T) {
	check(t,
		"one for ‹kofi› and one for ‹abena› pls", "dr ‹patel› prescribed it", "‹marcus› ‹bell›, acct 55120934", "my nan ‹ethel› cant get online",
		"name on the package is ‹xolo› ‹qwabe›", "is there a parcel for ‹okafor›", "it took 20 ms later on", "songs sung by all", "the reply is curt", "la rosa es clara",
	)
}

func TestIntroductionsInOtherLanguages(t *testing.T) {
	check(t,
		"Bonjour, ici ‹Xolo› ‹Qwabe›, ma commande est en retard.", "La reserva está a nombre de ‹Xolo› ‹Qwabe›.", "Hej, mitt namn är ‹Xolo› ‹Ek›.",
		"Atenciosamente,\n‹Xolo›", "اسمي ‹خالد› ‹العتيبي› ولم يصل طلبي", "저는 ‹김민수›입니다.", "‹佐藤›です。", "‹孙悦›的订单还没发货", "收件人改成‹吴佩珊›，电话不变。",
		"Ich bin sehr unzufrieden.", "Hola, soy cliente desde 2019.", "高温天气快递太慢了",
	)
}

func TestAddressesByWhatStandsAroundThem(t *testing.T) {
	check(t,
		"it went to ‹19 birch grove› instead", "send to ‹flat 3›, ‹27 cambridge gardens› london", "‹77 kloofnek› wc2b 6sr", "im at ‹905 w 34th›", "‹2200 FM 1960›, Houston",
		"deliver to ‹The Old Forge, Church Lane›, Leeds", "Address is ‹Kloofnek Upper›, Co. Waterford", "I moved from ‹4 The Maltings› in June.", "‹RR 2 Box 118›",
		"‹7 chemin des vignes›", "‹Am Alten Hafen 3›, Bremen", "‹Andrássy út 60›, Budapest", "‹ул. Тверская, д. 7, кв. 15›", "‹Calle 72 No. 10-34›, Bogotá",
		"‹H.No. 8-2-293›", "‹#42, 3rd Cross, 5th Main›", "‹152 Teheran-ro›", "‹1-7-1 Konan›, Minato-ku", "‹Postfach 10 20 30›", "寄到‹阳光花园3期12-2-501›",
		"pickup 3 Large Pizzas", "I'm at 80 Percent battery.", "Flight 220 W Terminal is delayed.", "It's a 5 star place", "round it to 2 decimal place",
		"Send it to 3 people on my team.", "Am Freitag 13, Uhr egal.", "Ship to Leeds, LS1 4AB.", "Deliver to Fort Worth, TX 76165.",
	)
}

func TestCodeProductsAndQuantitiesStay(t *testing.T) {
	check(t,
		"c := make(chan os.Signal, 1)", "NewWriter(os.Stdout, 1000)", "as Lee et al. 2019 showed", "Parse(Feb 01 2013 AST, Baghdad)", "    elif n in done:",
		"Forward the packet to 8080 localhost.", "address space: 64 kilobytes", "an address as 4 packed bytes in network order", "We are at 95 percentile latency.",
		"Collect 500 Avios on every flight.", "Pick up 2 Lattes and a muffin.", "Use a 1200 W Microwave.", "The Bosch 800 W Blender is in stock.",
		"A 2 Carat Diamond Ring is in stock.", "Buy 1 Wall Mount.", "We ran a 5 Step Approach.", "It has 4 Audio Track options.",
		"The colour is Rose.", "Today will be Sunny with light wind.", "Add fresh Basil and Rosemary to taste.",
		"Planner called the search tool twice.", "Llama gave a wrong answer.", "Hier ist Ihre Bestellung.",

		"I am at ‹1200 W Addison› now.", "‹os. Słoneczne 4›", "‹Gran Vía 28›", "I live at ‹12 Kloofnekks›.", "A table for ‹Rose›, please.", "one for ‹elif› pls",
	)
}
