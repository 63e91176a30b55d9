package gate

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// standInNames can each be a given name or a family name, since a placeholder does not say which it was.
var standInNames = strings.Fields(`Alexander Arnold Bernard Bradley Cameron Curtis Douglas Duncan Elliott Gilbert Gordon Graham Howard
	Kelly Lawrence Leonard Lewis Lloyd Martin Mitchell Nelson Norman Oliver Owen Russell Ryan Scott Stanley Stuart Thomas Vincent Warren`)

// inventName returns one word, or a double name for a case that has used up the single ones.
func inventName(random *rand.Rand, double bool) string {
	name := standInNames[random.IntN(len(standInNames))]
	if double {
		return name + "-" + inventName(random, random.IntN(2) == 0)
	}
	return name
}

func inventStreet(random *rand.Rand) string {
	names := []string{"Alder", "Birch", "Hawthorn", "Juniper", "Larch", "Linden", "Rowan", "Sycamore"}
	return fmt.Sprintf("%d %s Street", 1+random.IntN(999), names[random.IntN(len(names))])
}

// inventBirthDate returns an adult's.
func inventBirthDate(random *rand.Rand) string {
	return time.Date(1960, time.January, 1+random.IntN(40*365), 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
}
