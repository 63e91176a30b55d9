package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/server/access"
	"github.com/tracegrade/tracegrade/store"
)

func usersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "users", Short: "Give people their own tokens and roles"}
	cmd.AddCommand(usersAdd(), usersList(), usersRemove())
	return cmd
}

func usersAdd() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME --role viewer|reviewer|admin",
		Short: "Add a user, and print their token once",
		Long: `Add a user, and print their token once.

A viewer can look. A reviewer can also label traces and edit cases. An admin can do everything.
For someone who signs in through OpenID Connect, NAME is their email address.`,
		Args: cobra.ExactArgs(1),
	}
	var req access.AddUserRequest
	cmd.Flags().StringVar((*string)(&req.Role), "role", string(access.RoleViewer), "viewer, reviewer or admin")
	cmd.Flags().BoolVar(&req.Replace, "replace", false, "if the user exists, give them this role and a new token")
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, args []string) error {
		req.Name = args[0]
		var added access.AddedUser
		if err := c.Call(cmd.Context(), "POST /users", req, &added); err != nil {
			return err
		}
		if !c.HasToken() {
			fmt.Fprintln(cmd.ErrOrStderr(), "The service has no token set, so anyone on its machine can still do everything. Start it with TRACEGRADE_TOKEN to make people sign in.")
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), added)
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Added %s as %s. Their token is not shown again:\n", added.Name, added.Role)
		fmt.Fprintln(cmd.OutOrStdout(), added.Token)
		return nil
	})
}

func usersList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List users and their roles", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, _ []string) error {
		users, _, err := readPages(0, func(p request.Paging, page *request.Page[store.User]) error {
			return c.Call(cmd.Context(), "GET /users", p, page)
		})
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), users)
		}
		t := newTable(cmd.OutOrStdout(), "name", "role", "added", "by")
		for _, u := range users {
			t.AppendRow([]any{cell(u.Name, 80), u.Role, u.Added.Local().Format(time.DateTime), cell(u.AddedBy, 40)})
		}
		t.Render()
		return nil
	})
}

func usersRemove() *cobra.Command {
	cmd := &cobra.Command{Use: "remove NAME", Short: "Revoke a user's token and sign them out; their labels stay", Args: cobra.ExactArgs(1)}
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, args []string) error {
		var removed store.User
		if err := c.Call(cmd.Context(), "DELETE /users/{name}", access.RemoveUserRequest{Name: args[0]}, &removed); err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), removed)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Removed %s.\n", removed.Name)
		return nil
	})
}
