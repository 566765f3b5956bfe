import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.Server;

/** Serves Apache Iceberg's own REST catalog on loopback. The arguments are a port, an SQLite file and the endpoint of S3. */
public class RestServer {
  public static void main(String[] args) throws Exception {
    var catalog = new JdbcCatalog();
    catalog.initialize("reference", Map.of(
        "uri", "jdbc:sqlite:" + args[1], "clients", "1", "warehouse", "s3://lake/chosen",
        "io-impl", "org.apache.iceberg.aws.s3.S3FileIO", "s3.endpoint", args[2], "s3.path-style-access", "true"));
    var context = new ServletContextHandler();
    context.addServlet(new RESTCatalogServlet(new RESTCatalogAdapter(catalog)), "/*");
    context.getServletHandler().setDecodeAmbiguousURIs(true);
    var server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    // Names may hold a slash or a percent sign.
    server.getConnectors()[0].getConnectionFactory(HttpConnectionFactory.class).getHttpConfiguration().setUriCompliance(UriCompliance.LEGACY);
    server.setHandler(context);
    server.start();
  }
}
