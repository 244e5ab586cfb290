"""The steps of a fit that trees and networks both take."""
