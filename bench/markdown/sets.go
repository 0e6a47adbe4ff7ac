package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// readAWS takes the guides that the questions point into. Each question has one right page.
func readAWS(dir string) ([]set, error) {
	table, err := os.ReadFile(filepath.Join(dir, "QA_true.csv"))
	if err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(bytes.NewReader(table)).ReadAll()
	if err != nil || len(rows) < 2 {
		return nil, fmt.Errorf("QA_true.csv has no questions: %w", err)
	}
	s, documents := set{name: "AWS docs", files: map[string]string{}, limit: 0.78}, os.DirFS(filepath.Join(dir, "documents"))
	for _, row := range rows[1:] {
		guide, name, _ := strings.Cut(strings.TrimSpace(row[len(row)-1]), "/")
		page := guide + "/doc_source/" + name
		s.questions = append(s.questions, question{row[0], []string{page}})
		if _, known := s.files[page]; known {
			continue
		}
		err := fs.WalkDir(documents, guide+"/doc_source", func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".md") {
				return err
			}
			text, err := fs.ReadFile(documents, path)
			s.files[path] = string(text)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return []set{s, {"AWS docs, with typos", s.files, withTypos(s.questions), 0.76}}, nil
}

// readXQuAD makes a set of each language. Each paragraph is a file, and the right one for its questions.
func readXQuAD(dir string) (sets []set, err error) {
	names, _ := fs.Glob(os.DirFS(dir), "xquad.*.json") // the pattern is valid
	if len(names) == 0 {
		return nil, fmt.Errorf("%s has no file such as xquad.de.json", dir)
	}
	for _, name := range names {
		var file struct {
			Data []struct {
				Paragraphs []struct {
					Context string
					QAs     []struct{ Question string }
				}
			}
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err := errors.Join(err, json.Unmarshal(text, &file)); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		language := strings.Split(name, ".")[1]
		s := set{name: "XQuAD " + language, files: map[string]string{}, limit: map[string]float64{"de": 0.95, "ru": 0.94}[language]}
		for _, article := range file.Data {
			for _, paragraph := range article.Paragraphs {
				path := fmt.Sprintf("p%d.md", len(s.files))
				s.files[path] = paragraph.Context + "\n"
				for _, qa := range paragraph.QAs {
					s.questions = append(s.questions, question{qa.Question, []string{path}})
				}
			}
		}
		sets = append(sets, s)
	}
	return sets, nil
}

// A record is an abstract or a question.
type record struct {
	Number string `xml:"docno"`
	Title  string `xml:"title"`
	Text   string `xml:"text"`
}

func readCranfield(dir string) ([]set, error) {
	abstracts, abstractsErr := readRecords(filepath.Join(dir, "cran.all.1400.xml"), "doc")
	questions, questionsErr := readRecords(filepath.Join(dir, "cran.qry.xml"), "top")
	relevant, judgementsErr := readJudgements(filepath.Join(dir, "cranqrel.trec.txt"))
	s := set{name: "Cranfield", files: map[string]string{}, limit: 0.40}
	for _, a := range abstracts {
		s.files[strings.TrimSpace(a.Number)+".md"] = "# " + strings.Join(strings.Fields(a.Title), " ") + "\n\n" + a.Text + "\n"
	}
	for i, q := range questions {
		s.questions = append(s.questions, question{q.Title, relevant[i+1]}) // judgements number the questions by position
	}
	return []set{s}, errors.Join(abstractsErr, questionsErr, judgementsErr)
}

func readRecords(path, element string) ([]record, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var records []record
	for decoder := xml.NewDecoder(file); ; {
		token, err := decoder.Token()
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == element {
			var r record
			err = decoder.DecodeElement(&r, &start)
			records = append(records, r)
		}
		if errors.Is(err, io.EOF) {
			return records, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
}

// readJudgements returns the relevant files of each question.
func readJudgements(path string) (map[int][]string, error) {
	text, err := os.ReadFile(path)
	relevant := map[int][]string{}
	for line := range strings.Lines(strings.TrimSpace(string(text))) {
		var question, iteration, abstract, grade int
		if _, err := fmt.Sscan(line, &question, &iteration, &abstract, &grade); err != nil {
			return nil, fmt.Errorf("%s: %q: %w", path, line, err)
		}
		if grade > 0 {
			relevant[question] = append(relevant[question], fmt.Sprint(abstract, ".md"))
		}
	}
	return relevant, err
}
