//go:build !linux

package userfile

var create = createNamed
