//go:build !linux

package front

import "io"

func pollable(in io.Reader) (_ io.Reader, restore func()) { return in, func() {} }
