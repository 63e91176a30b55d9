package cli

import (
	"testing"

	"github.com/tracegrade/tracegrade/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }
