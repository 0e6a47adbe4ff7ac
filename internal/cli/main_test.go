package cli_test

import (
	"testing"

	"github.com/kontexted/kontexted-mcp/internal/testing/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }
