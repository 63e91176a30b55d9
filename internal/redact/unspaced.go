package redact

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file reads Chinese, and the most regular forms of Japanese and Korean.

const (
	chineseSurnames = "王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘于蒋蔡余杜叶程苏魏吕丁任沈姚卢姜崔钟谭陆汪范金石廖贾夏韦付方白邹孟熊秦邱江尹薛闫段雷侯龙史陶黎贺顾毛郝龚邵万钱严覃武戴莫孔向汤欧司诸" +
		"張劉陳楊黃趙吳孫馬羅鄭謝許韓馮鄧蕭蔣葉蘇呂盧鍾譚陸賴佐鈴山中伊渡小加吉" + koreanSurnames
	koreanSurnames   = "김이박최정강조윤장임한오서신권"
	japaneseSurnames = `(?:佐藤|鈴木|高橋|田中|伊藤|渡辺|山本|中村|小林|加藤|吉田|山田|佐々木|松本|井上|木村|斎藤|清水|山崎|池田|橋本|阿部|石川|山下|中島|石井|小川|前田|岡田|長谷川|藤田)`
	// nameChar leaves out the characters with which a sentence usually goes on after a name.
	nameChar = `[^\P{Han}的了是在想要我你您他她和与跟请电手住来今这那有就也都把给吗呢吧啊订地身出邮账先女已收说]`
	// givenChars are frequent in given names, and frequentSurnames start few other words.
	givenChars       = "伟芳娜敏静丽强磊军洋勇艳杰娟涛明超秀霞平刚桂英华玉萍红玲芬燕彬斌鹏辉建国志文婷雪慧琳晓俊浩宇轩涵欣怡梓子思佳嘉雨晨博凯峰波宁龙海春梅兰凤云莉倩颖璐瑶琪萱诗雅淑美惠德永庆忠振家荣福祥瑞泽睿昊然婉悦彤琴珍翠健毅亮飞鑫丹洁小"
	frequentSurnames = "王李张刘陈杨黄赵吴周徐孙朱胡郭何林罗郑梁宋唐许韩冯邓曹彭曾肖董袁潘蒋蔡杜苏魏吕沈姚卢姜崔谭陆汪廖贾邹孟秦邱尹薛張劉陳楊黃趙吳孫鄭"
	// fullName is a surname of one or two characters and a given name, or a familiar form such as 小周.
	fullName = `[小老][` + chineseSurnames + `]|(?:欧阳|司马|诸葛|上官|[` + chineseSurnames + `])` + nameChar + `{1,2}`
	// streetChar leaves out what comes before a street: its district, or a verb.
	streetChar = `[^\P{Han}省市区區县縣在是到至为址往住寄的于我请]`
	hanNumber  = `[\dA-Za-z一二三四五六七八九十-]+`
	building   = `(?: ?` + streetChar + `{0,8}? ?` + hanNumber + ` ?(?:号楼|号院|[号號弄栋棟幢座层楼樓室]|单元))`
)

var (
	unspacedNames = []struct {
		signs   []string // one of these is in every match
		pattern *regexp.Regexp
	}{
		{[]string{"叫", "名"}, regexp.MustCompile(`(?:我叫|他叫|她叫|孩子叫|儿子叫|女儿叫|名叫|名字叫|名字是|姓名是|姓名为|姓名 ?)((?:欧阳|司马|诸葛|上官)` + nameChar + `{1,2}|` + nameChar + `{2,3})`)},
		{[]string{"我是", "我姓", "人", "户", "客", "者", "好", "谢"}, regexp.MustCompile(`(?:我是|收件人|收货人|联系人|持卡人|客户|用户|乘客|旅客|患者|您好,?|你好,?|谢谢,?)[是为:]? ?([` + chineseSurnames + `]` + nameChar + `{1,2})(?:\P{Han}|$|[的想要电手先女])`)},
		{[]string{"人", "主", "师傅", "员", "客服"}, regexp.MustCompile(`(?:乘机人|乘车人|入住人|就诊人|投保人|收款人|寄件人|收件人|收货人|户主|机主|师傅|快递员|客服)[是为:]? ?(` + fullName + `)`)},
		{[]string{"先生", "女士", "小姐", "太太", "老师", "医生", "经理"}, regexp.MustCompile(`([` + chineseSurnames + `]` + nameChar + `{0,2})(?:先生|女士|小姐|太太|老师|医生|经理)`)},
		{[]string{"1"}, regexp.MustCompile(`(?:^|[ ,:])([` + chineseSurnames + `]` + nameChar + `{1,2})[ ,]+1[3-9]\d{9}`)}, // before a mobile number
		{strings.Split(frequentSurnames, ""), regexp.MustCompile(`([` + frequentSurnames + `][` + givenChars + `]{2})`)},
		{[]string{"我", "给", "找", "让", "帮", "本人", "同事", "朋友", "叫", "是"}, regexp.MustCompile(`(?:我是|本人|给|找|叫|让|帮|同事|朋友|老公|老婆|爱人|儿子|女儿|妈妈?|爸爸?|母亲|父亲|[人主名]是)([` + chineseSurnames + `][` + givenChars + `]{1,2})`)},
		{[]string{"师傅", "阿姨", "同学", "主任", "大夫", "律师"}, regexp.MustCompile(`([` + frequentSurnames + `])(?:师傅|阿姨|同学|主任|大夫|律师)`)},
		{strings.Split(frequentSurnames, ""), regexp.MustCompile(`(?:^|\P{Han})([` + frequentSurnames + `][` + givenChars + `])(?:[的那说在是已]|\P{Han}|$)`)},
		{[]string{"写", "填", "户名", "转告", "改成", "改为"}, regexp.MustCompile(`(?:[人名字][写填]|户名|转告|[人名字]改[成为])([` + chineseSurnames + `](?:[` + givenChars + `]{1,2}|` + nameChar + `{1,2}))`)},
		{[]string{"人:"}, regexp.MustCompile(`人: ?(` + fullName + `)(?:\P{Han}|$)`)},
		{[]string{"小", "老"}, regexp.MustCompile(`[让找给叫和跟问是]([小老][` + frequentSurnames + `])`)},
		{[]string{"です"}, regexp.MustCompile(`(` + japaneseSurnames + ` ?\p{Han}{0,3})です`)},
		{[]string{"저는", "고객님", "씨"}, regexp.MustCompile(`저는 ([` + koreanSurnames + `]\p{Hangul}{2})(?:입니다|이에요|예요|이?라고)|(?:^|\P{Hangul})([` + koreanSurnames + `]\p{Hangul}{2}) ?(?:고객님|씨)`)},
		{[]string{"我姓"}, regexp.MustCompile(`我姓(\p{Han})`)},
		{[]string{"と申します", "様", "さん"}, regexp.MustCompile(`([^\P{Han}客皆同仕模多奥私]{2,5}(?: \p{Han}{1,3})?)(?:と申します|様|さん)`)},
		{[]string{"名前は"}, regexp.MustCompile(`名前は ?([\p{Han}\p{Katakana}ー]{2,8}(?: \p{Han}{1,3})?)`)},
		{[]string{"이름은"}, regexp.MustCompile(`이름은 (\p{Hangul}{2,4}?)(?:입니다|이에요|예요|이고|\P{Hangul}|$)`)},
	}
	unspacedStreet = regexp.MustCompile(streetChar + `{1,8}(?:[路街道巷弄村]|胡同)[东西南北中]?(?:` + hanNumber + `段)? ?` + hanNumber + ` ?[号號弄巷]` + building + `*(?:\d{3,4}\b)?` +
		`|` + streetChar + `{2,8}(?:小区|花园|大厦|公寓|广场|新村|[苑园里])(?:[一二三四五六七八九十东西南北\d]{1,2}[区期])?` + building + `+(?:\d{3,4}\b)?` +
		`|` + streetChar + `{2,8}(?:小区|花园|公寓|[苑园])(?:` + hanNumber + `期)?\d{1,3}-\d{1,2}-\d{3,4}` +
		`|` + streetChar + `{2,8}?\d{1,3}(?:[栋棟幢]|号楼)\d{1,2}单元(?:\d{3,4}室?)?` +
		`|` + streetChar + `{1,6}` + hanNumber + `丁目[\d番地号-]*|\p{Hangul}{1,8}[로길] \d{1,4}(?:-\d+)?\b`)
	japaneseBlock  = regexp.MustCompile(`[区市](` + streetChar + `{1,6}\d{1,2}-\d{1,2}-\d{1,3})`)
	unspacedBirth  = regexp.MustCompile(`(?:出生日期|出生年月日?|生年月日|出生于|生于|出生|生日|생년월일)[是为はは은: ]{0,3}(\d)|(\d)\d{3}年\d\d?月\d\d?[日号](?:出生|生)`)
	sentenceBreaks = "\n。\""
)

// An unspacedSign is a sign of the form at an index of unspacedNames.
type unspacedSign struct {
	text string
	form int
}

// unspacedSigns has them by their first character, so that one pass over a sentence finds them all.
var unspacedSigns = func() map[rune][]unspacedSign {
	all := map[rune][]unspacedSign{}
	for i, form := range unspacedNames {
		for _, text := range form.signs {
			first, _ := utf8.DecodeRuneInString(text)
			all[first] = append(all[first], unspacedSign{text, i})
		}
	}
	return all
}()

func (sc *scanner) unspacedProse() {
	for start := 0; start < len(sc.s); {
		n := strings.IndexFunc(sc.s[start:], isUnspaced)
		if n < 0 {
			return
		}
		first := start + n
		end := until(sc.s, first, sentenceBreaks, len(sc.s))
		start = max(start, first-len("1984")) // a year may come before the first character
		sc.unspacedSentence(start, end)
		start = end
	}
}

func (sc *scanner) unspacedSentence(start, end int) {
	sentence := sc.s[start:end]
	each := func(pattern *regexp.Regexp, take func(from, to int)) {
		for _, m := range pattern.FindAllStringSubmatchIndex(sentence, -1) {
			for m[len(m)-1] < 0 { // the last group that took part
				m = m[:len(m)-2]
			}
			take(start+m[len(m)-2], start+m[len(m)-1])
		}
	}
	hasSign := make([]bool, len(unspacedNames))
	for i, r := range sentence {
		if r < utf8.RuneSelf && r != '1' { // the only sign in ASCII
			continue
		}
		for _, sign := range unspacedSigns[r] {
			hasSign[sign.form] = hasSign[sign.form] || strings.HasPrefix(sentence[i:], sign.text)
		}
	}
	for i, form := range unspacedNames {
		if hasSign[i] {
			each(form.pattern, func(from, to int) { sc.add(Name, from, to) })
		}
	}
	if strings.ContainsAny(sentence, "号號弄巷栋棟幢座楼樓室丁로길区市园苑寓") && strings.ContainsAny(sentence, digits+"一二三四五六七八九十") {
		each(unspacedStreet, func(from, to int) { sc.add(Address, from, to) })
		each(japaneseBlock, func(from, to int) { sc.add(Address, from, to) })
	}
	if strings.ContainsAny(sentence, "生생") && hasDigit(sentence) {
		each(unspacedBirth, func(from, _ int) { sc.birthValue(from, end, false) })
	}
}

// isUnspacedName reports whether a whole value has the form of a name: a surname and up to three more characters.
func isUnspacedName(value string) bool {
	first, _ := utf8.DecodeRuneInString(value)
	length := utf8.RuneCountInString(strings.ReplaceAll(value, " ", ""))
	return length >= 2 && length <= 4 && strings.ContainsRune(chineseSurnames, first) &&
		!strings.ContainsFunc(value, func(r rune) bool { return r != ' ' && !unicode.IsLetter(r) }) && !hasSuffix(value, []string{"店", "馆", "司", "市", "站", "机"})
}
