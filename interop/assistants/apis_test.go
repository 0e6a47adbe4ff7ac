//go:build assistants && linux

package assistants_test

import (
	"encoding/json"
	"strings"
)

// apis are keyed by the end of their paths.
var apis = map[string]api{
	"/responses":             {read: readResponses, answer: answerResponses},
	"/messages":              {read: readMessages, answer: answerMessages},
	":streamGenerateContent": {read: readGemini, answer: answerGemini},
	"/chat/completions":      {read: readChat, answer: answerChat, done: "data: [DONE]\n\n"},
}

const farewell = "Done."

// content is a string, or a list of parts that have text.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	var parts []struct{ Text string }
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(c))
	}
	for _, part := range parts {
		*c += content(part.Text)
	}
	return nil
}

func readResponses(body []byte) (prompt, error) {
	type declared struct {
		Name  string
		Tools []struct{ Name string } // of a namespace
	}
	var request struct {
		Tools []declared
		Input []struct {
			Type   string
			CallID string `json:"call_id"`
			Output content
		}
	}
	err := json.Unmarshal(body, &request)
	p := prompt{results: map[string]string{}}
	for _, t := range request.Tools {
		p.tools = append(p.tools, tool{name: t.Name})
		for _, inner := range t.Tools {
			p.tools = append(p.tools, tool{t.Name, inner.Name})
		}
	}
	for _, item := range request.Input {
		if item.Type == "function_call_output" {
			p.results[item.CallID] = string(item.Output)
		}
	}
	return p, err
}

func answerResponses(use *toolUse) []object {
	item := object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": farewell}}}
	if use != nil {
		item = object{"type": "function_call", "call_id": use.id, "name": use.name, "arguments": encode(use.args)}
		if use.namespace != "" {
			item["namespace"] = use.namespace
		}
	}
	response := object{"id": "response", "usage": object{"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}}
	return []object{
		{"type": "response.created", "response": response},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": response},
	}
}

func readMessages(body []byte) (prompt, error) {
	var request struct {
		Tools    []struct{ Name string }
		Messages []struct{ Content json.RawMessage }
	}
	err := json.Unmarshal(body, &request)
	p := prompt{results: map[string]string{}}
	for _, t := range request.Tools {
		p.tools = append(p.tools, tool{name: t.Name})
	}
	for _, message := range request.Messages {
		var blocks []struct {
			ID      string `json:"tool_use_id"`
			Content content
		}
		_ = json.Unmarshal(message.Content, &blocks) // a plain string has none
		for _, block := range blocks {
			p.results[block.ID] = string(block.Content)
		}
	}
	return p, err
}

func answerMessages(use *toolUse) []object {
	block, delta, reason := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": farewell}, "end_turn"
	id := "message"
	if use != nil {
		block = object{"type": "tool_use", "id": use.id, "name": use.name, "input": object{}}
		delta, reason = object{"type": "input_json_delta", "partial_json": encode(use.args)}, "tool_use"
		id += "_" + use.id
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	return []object{
		{"type": "message_start", "message": object{"id": id, "type": "message", "role": "assistant", "model": "mock", "content": []object{}, "usage": usage}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": reason}, "usage": usage},
		{"type": "message_stop"},
	}
}

func readGemini(body []byte) (prompt, error) {
	var request struct {
		Tools    []struct{ FunctionDeclarations []struct{ Name string } }
		Contents []struct {
			Parts []struct {
				FunctionResponse struct {
					ID, Name string
					Response struct{ Output, Error string }
				}
			}
		}
	}
	err := json.Unmarshal(body, &request)
	p := prompt{results: map[string]string{}}
	for _, group := range request.Tools {
		for _, t := range group.FunctionDeclarations {
			p.tools = append(p.tools, tool{name: t.Name})
		}
	}
	for _, turn := range request.Contents {
		for _, part := range turn.Parts {
			r := part.FunctionResponse
			p.results[strings.TrimPrefix(r.ID, r.Name+"__")] = r.Response.Output + r.Response.Error
		}
	}
	return p, err
}

func answerGemini(use *toolUse) []object {
	part := object{"text": farewell}
	if use != nil {
		part = object{"functionCall": object{"id": use.id, "name": use.name, "args": use.args}}
	}
	return []object{{"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}}}}
}

func readChat(body []byte) (prompt, error) {
	var request struct {
		Tools    []struct{ Function struct{ Name string } }
		Messages []struct {
			ID      string `json:"tool_call_id"`
			Content content
		}
	}
	err := json.Unmarshal(body, &request)
	p := prompt{results: map[string]string{}}
	for _, t := range request.Tools {
		p.tools = append(p.tools, tool{name: t.Function.Name})
	}
	for _, message := range request.Messages {
		p.results[message.ID] = string(message.Content)
	}
	return p, err
}

func answerChat(use *toolUse) []object {
	delta, reason := object{"role": "assistant", "content": farewell}, "stop"
	if use != nil {
		function := object{"name": use.name, "arguments": encode(use.args)}
		delta = object{"role": "assistant", "tool_calls": []object{{"index": 0, "id": use.id, "type": "function", "function": function}}}
		reason = "tool_calls"
	}
	chunk := func(choice object) object {
		return object{"id": "chat", "object": "chat.completion.chunk", "model": "mock", "choices": []object{choice}}
	}
	return []object{chunk(object{"index": 0, "delta": delta}), chunk(object{"index": 0, "delta": object{}, "finish_reason": reason})}
}
