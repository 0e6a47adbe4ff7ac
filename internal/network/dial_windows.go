package network

import (
	"time"

	"golang.org/x/sys/windows"
)

func limitRetransmission(socket uintptr, limit time.Duration) error {
	return windows.SetsockoptInt(windows.Handle(socket), windows.IPPROTO_TCP, windows.TCP_MAXRT, int(limit.Seconds()))
}
