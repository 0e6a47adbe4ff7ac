package profiles_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/kontexted/kontexted-mcp/profiles"
)

// This stores a profile, changes it under the lock that running proxies share, and reads it back.
func Example() {
	defer useScratchHome()()
	ctx := context.Background()
	store, err := profiles.Open()
	if err != nil {
		log.Panic(err)
	}

	err = store.Save(ctx, &profiles.Profile{
		Alias: "prod", Store: profiles.InFile, // or where store.Locate says
		Kind: profiles.KindMCP, ServerURL: "https://notes.example.com/mcp", Workspace: "docs",
	})
	if err != nil {
		log.Panic(err)
	}
	err = store.Update(ctx, "prod", func(p *profiles.Profile) error {
		p.Rules.DenyTools = []string{"delete*"}
		return nil
	})
	if err != nil {
		log.Panic(err)
	}

	p, err := store.Load(ctx, "prod")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(p.Alias, p.Workspace, p.Rules.DenyTools)
	_, err = store.Load(ctx, "staging")
	fmt.Println(errors.Is(err, profiles.ErrNotFound))
	// Output:
	// prod docs [delete*]
	// true
}

// useScratchHome keeps an example away from the real profiles.
func useScratchHome() (restore func()) {
	dir, err := os.MkdirTemp("", "home")
	if err != nil {
		log.Panic(err)
	}
	home, windowsHome := os.Getenv("HOME"), os.Getenv("USERPROFILE")
	os.Setenv("HOME", dir)
	os.Setenv("USERPROFILE", dir)
	return func() {
		os.Setenv("HOME", home)
		os.Setenv("USERPROFILE", windowsHome)
		os.RemoveAll(dir)
	}
}
