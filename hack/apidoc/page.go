package main

import (
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

const ownTypes = "github.com/hubward/hubward/api/"

type props = apiextensionsv1.JSONSchemaProps

// page has a section for each of Hubward's struct types, once.
type page struct {
	strings.Builder

	anchors map[reflect.Type]string
	taken   map[string]bool

	// owed are the sections that have been linked to, and not yet written.
	owed []section
}

type section struct {
	title  string
	of     reflect.Type
	schema props
}

// kind writes a kind's section and those of its parts, and returns its link.
func (p *page) kind(t reflect.Type, schema props) string {
	link := p.link(t, schema)
	for level := "##"; len(p.owed) > 0; level = "###" {
		s := p.owed[0]
		p.owed = p.owed[1:]
		fmt.Fprintf(p, "\n%s %s\n\n", level, s.title)
		if s.of == t {
			fmt.Fprintf(p, "%s\n\n", prose(schema.Description))
			for _, rule := range rules(schema) {
				fmt.Fprintf(p, "Rule: %s.\n\n", prose(rule))
			}
		}
		p.WriteString("| field | type | meaning | rules |\n| --- | --- | --- | --- |\n")
		p.fields(s.of, s.schema)
	}
	return link
}

func (p *page) fields(t reflect.Type, schema props) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "metadata", field.Name == "TypeMeta":
		case name == "":
			p.fields(field.Type, schema)
		default:
			shown, own := "`"+name+"`", schema.Properties[name]
			if slices.Contains(schema.Required, name) {
				shown = "**" + shown + "**"
			}
			fmt.Fprintf(p, "| %s | %s | %s | %s |\n", shown, p.typeOf(field.Type, own), prose(own.Description), limits(own))
		}
	}
}

func (p *page) typeOf(t reflect.Type, schema props) string {
	switch {
	case t.Kind() == reflect.Pointer:
		return p.typeOf(t.Elem(), schema)
	case t.Kind() == reflect.Struct && strings.HasPrefix(t.PkgPath(), ownTypes) && len(schema.Properties) > 0:
		return p.link(t, schema)
	case t.PkgPath() != "" && !strings.HasPrefix(t.PkgPath(), ownTypes) && t.Kind() != reflect.String:
		return fmt.Sprintf("[%s](https://pkg.go.dev/%s#%[1]s)", t.Name(), t.PkgPath())
	case schema.Items != nil:
		return "list of " + p.typeOf(t.Elem(), *schema.Items.Schema)
	case t.Kind() == reflect.Map && schema.AdditionalProperties != nil:
		return "map of " + p.typeOf(t.Elem(), *schema.AdditionalProperties.Schema)
	case t.Kind() == reflect.Slice && schema.Type == "":
		return "list"
	case schema.XIntOrString:
		return "integer or string"
	default:
		return schema.Type
	}
}

// link owes the type a section, unless it has one. Both groups may have a type
// of one name.
func (p *page) link(t reflect.Type, schema props) string {
	if p.anchors[t] == "" {
		title := t.Name()
		if p.taken[title] {
			title += " on the " + path.Base(path.Dir(t.PkgPath()))
		}
		p.taken[title], p.anchors[t] = true, strings.ToLower(strings.ReplaceAll(title, " ", "-"))
		p.owed = append(p.owed, section{title, t, schema})
	}
	return fmt.Sprintf("[%s](#%s)", t.Name(), p.anchors[t])
}
