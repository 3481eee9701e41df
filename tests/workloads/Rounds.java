import java.io.BufferedReader;
import java.io.InputStreamReader;
import javax.tools.ToolProvider;

/** Answers each line that it reads, after running javac with these arguments. An error ends it. */
public class Rounds {
    public static void main(String[] arguments) throws Exception {
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
        while (requests.readLine() != null
               && ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments) == 0)
            System.out.println("compiled");
    }
}
