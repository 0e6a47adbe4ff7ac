package rpc

import (
	"slices"
	"strings"
)

// Besides ToolsChanged, the notifications that a modern client gets only by subscribing.
const (
	promptsChanged   = "notifications/prompts/list_changed"
	resourcesChanged = "notifications/resources/list_changed"
	resourceUpdated  = "notifications/resources/updated"
)

// NeedsSubscription reports whether a modern client takes a notification only on a
// Listen request, and never within another.
func NeedsSubscription(method string) bool {
	return method == ToolsChanged || method == promptsChanged || method == resourcesChanged || method == resourceUpdated
}

// A Filter says which notifications a modern Listen request asks for.
type Filter struct {
	Tools     bool     `json:"toolsListChanged,omitempty"`
	Prompts   bool     `json:"promptsListChanged,omitempty"`
	Resources bool     `json:"resourcesListChanged,omitempty"`
	URIs      []string `json:"resourceSubscriptions,omitempty"`
}

// Within returns the part of f that a source with these capabilities can honour.
func (f Filter) Within(capabilities Object) Filter {
	f.Tools = f.Tools && capabilities.Object("tools").IsTrue("listChanged")
	f.Prompts = f.Prompts && capabilities.Object("prompts").IsTrue("listChanged")
	f.Resources = f.Resources && capabilities.Object("resources").IsTrue("listChanged")
	if !capabilities.Object("resources").IsTrue("subscribe") {
		f.URIs = nil
	}
	return f
}

// IsEmpty reports whether f asks for nothing.
func (f Filter) IsEmpty() bool { return !f.Tools && !f.Prompts && !f.Resources && len(f.URIs) == 0 }

// Wants reports whether f asks for a notification.
func (f Filter) Wants(method string, params Object) bool {
	switch method {
	case ToolsChanged:
		return f.Tools
	case promptsChanged:
		return f.Prompts
	case resourcesChanged:
		return f.Resources
	case resourceUpdated: // perhaps about a part of the resource
		updated := params.Text("uri")
		return slices.ContainsFunc(f.URIs, func(uri string) bool {
			return updated == uri || strings.HasPrefix(updated, strings.TrimSuffix(uri, "/")+"/")
		})
	}
	return false
}
