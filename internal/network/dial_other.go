//go:build !linux && !darwin && !windows

package network

import (
	"errors"
	"time"
)

func limitRetransmission(uintptr, time.Duration) error { return errors.ErrUnsupported }
